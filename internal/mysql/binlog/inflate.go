package binlog

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// maxEvent is the most that a server sends as one event.
const maxEvent = 1<<30 + 1<<10

// maxWindow is what zstd uses at its highest level.
const maxWindow = 1 << 27

// keepBuffer is the largest scratch buffer that is kept for reuse.
const keepBuffer = 1 << 20

// inflate appends the contents of one of MariaDB's compressed events to dst.
func inflate(dst, data []byte) ([]byte, error) {
	r := wire.NewReader(data)
	var size int64
	for _, b := range r.Bytes(int(r.Byte() & 7)) {
		size = size<<8 | int64(b)
	}
	if r.Err() != nil || size > maxEvent {
		return nil, errTruncated
	}
	z, err := zlib.NewReader(bytes.NewReader(r.Rest()))
	if err != nil {
		return nil, fmt.Errorf("inflate an event: %w", err)
	}
	return readMore(dst, z, size)
}

// readMore appends n bytes to dst. A large n is believed once a sixteenth has
// come, so a false one costs little and a true one is allocated for exactly.
func readMore(dst []byte, r io.Reader, n int64) (_ []byte, err error) {
	end := len(dst) + int(n)
	if end > cap(dst) {
		if n > keepBuffer {
			dst, err = readMore(dst, r, n/16)
			if err != nil {
				return dst, err
			}
		}
		dst = append(allocate(end), dst...)
	}
	_, err = io.ReadFull(r, dst[len(dst):end])
	return dst[:end], err
}

// payload hands out the events of one of MySQL's compressed transactions, one at a time.
type payload struct {
	active  bool
	end     uint32 // of the outer event
	start   bytes.Reader
	rest    *longBody // nil if start is all
	decoder *zstd.Decoder
	in      *bufio.Reader
	buf     []byte
}

func (p *payload) open(e event) error {
	const fieldEnd, fieldSize, fieldCompression, fieldFullSize = 0, 1, 2, 3
	const withZstd, uncompressed = 0, 255
	r := wire.NewReader(e.body)
	compression := uint64(uncompressed)
	for field := r.Packed(); field != fieldEnd; field = r.Packed() {
		// A number tells its own length. MySQL 8.0.21 says that 251 takes one byte, and writes three.
		switch length := r.Packed(); field {
		case fieldCompression:
			compression = r.Packed()
		case fieldSize, fieldFullSize:
			r.Packed()
		default:
			r.Skip(int(length))
		}
	}
	if r.Err() != nil {
		return errTruncated
	}
	if p.decoder == nil {
		// With a concurrency of one, the decoder has no goroutines to close.
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return err
		}
		p.decoder, p.in = decoder, bufio.NewReader(nil)
	}
	p.active = true
	p.end, p.rest = e.end, e.rest
	p.start.Reset(r.Rest())
	var source io.Reader = &p.start
	if p.rest != nil {
		source = io.MultiReader(source, p.rest)
	}
	switch compression {
	case withZstd:
		p.in.Reset(p.decoder)
		return p.decoder.Reset(source)
	case uncompressed:
		p.in.Reset(source)
		return nil
	}
	return fmt.Errorf("a transaction is compressed with unknown method %d", compression)
}

// next returns false when the payload is used up.
func (p *payload) next() (event, bool, error) {
	if cap(p.buf) > keepBuffer {
		p.buf = nil
	}
	header, err := p.in.Peek(headerSize)
	if len(header) == 0 && errors.Is(err, io.EOF) {
		p.active = false
		p.start.Reset(nil)
		return event{}, false, p.rest.verify()
	}
	if err == nil {
		p.buf, err = readMore(p.buf[:0], p.in, declaredSize(header))
	}
	if err == nil && p.rest != nil {
		// The last event is the commit, which must not be believed before the checksum.
		_, err = p.in.Peek(1)
		if errors.Is(err, io.EOF) {
			err = p.rest.verify()
		}
	}
	if err != nil {
		return event{}, false, cmp.Or(p.rest.failure(), fmt.Errorf("inflate a transaction: %w", err))
	}
	e, err := parseEvent(p.buf, false)
	if e.kind == payloadEvent {
		err = errors.New("a compressed transaction holds another")
	}
	e.end = p.end
	return e, true, err
}

package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"runtime/debug"
)

func declaredSize(header []byte) int64 {
	return int64(min(binary.LittleEndian.Uint32(header[9:]), maxEvent))
}

// parseLong reads all of an event that came in two parts.
func parseLong(start []byte, rest io.Reader, checksummed bool) (event, error) {
	// The rest may be read through the buffer that holds the start.
	whole, err := readMore(bytes.Clone(start), rest, max(declaredSize(start)-int64(len(start)), 0))
	if err != nil {
		return event{}, cutShort(err)
	}
	if n, err := io.Copy(io.Discard, rest); err != nil {
		return event{}, err
	} else if n > 0 {
		return event{}, errors.New("an event is longer than it says")
	}
	return parseEvent(whole, checksummed)
}

// cutShort tells the end of an event from a lost connection, which is a wrapped EOF.
func cutShort(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // see above
		return errTruncated
	}
	return err
}

// hugeEvent is the size from which an event's memory is not left for the collector to find in its own time.
const hugeEvent = 16 << 20

// collect returns dead memory to the system. The collector alone lets the heap
// grow to twice what was last live, so one huge event would be followed by a second.
func collect() { debug.FreeOSMemory() }

// allocate returns an empty buffer with room for size bytes.
func allocate(size int) []byte {
	if size >= hugeEvent {
		collect()
	}
	return make([]byte, 0, size)
}

// longBody reads what follows the start of an event, up to its checksum. Its other methods accept nil.
type longBody struct {
	in          io.Reader
	left        int64
	sum         uint32
	checksummed bool
	err         error // of in, which a decompressor might hide
}

func newLongBody(start []byte, rest io.Reader, checksummed bool) *longBody {
	b := &longBody{in: rest, left: declaredSize(start) - int64(len(start)), sum: crc32.ChecksumIEEE(start), checksummed: checksummed}
	if checksummed {
		b.left -= checksumSize
	}
	return b
}

func (b *longBody) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, io.EOF
	}
	n, err := b.in.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	b.sum = crc32.Update(b.sum, crc32.IEEETable, p[:n])
	return n, b.note(err)
}

func (b *longBody) note(err error) error {
	if err == nil {
		return nil
	}
	b.err = cutShort(err)
	return b.err
}

func (b *longBody) failure() error {
	if b == nil {
		return nil
	}
	return b.err
}

// verify reads to the event's end, once.
func (b *longBody) verify() error {
	if b == nil {
		return nil
	}
	if _, err := io.Copy(io.Discard, b); err != nil || !b.checksummed {
		return err
	}
	b.checksummed = false
	var sum [checksumSize]byte
	if _, err := io.ReadFull(b.in, sum[:]); err != nil {
		return b.note(err)
	}
	if binary.LittleEndian.Uint32(sum[:]) != b.sum {
		return errChecksum
	}
	return nil
}

package binlog

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
)

func declaredSize(header []byte) int64 {
	return int64(min(binary.LittleEndian.Uint32(header[9:]), maxEvent))
}

// parseLong reads all of an event that came in two parts.
func parseLong(start []byte, rest io.Reader, checksummed bool) (event, error) {
	// The size is believed only as far as one packet goes.
	whole := bytes.NewBuffer(append(make([]byte, 0, min(declaredSize(start), 1<<24)+bytes.MinRead), start...))
	if _, err := whole.ReadFrom(rest); err != nil {
		return event{}, err
	}
	return parseEvent(whole.Bytes(), checksummed)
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
	b.left, b.sum = b.left-int64(n), crc32.Update(b.sum, crc32.IEEETable, p[:n])
	return n, b.note(err)
}

func (b *longBody) note(err error) error {
	// A lost connection is a wrapped EOF.
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // see above
		err = errTruncated
	}
	if err != nil {
		b.err = err
	}
	return err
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

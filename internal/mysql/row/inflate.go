package row

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// maxInflated is the most that the COMPRESSED columns of one change may inflate
// to. It is the most that a server sends to a client in one row.
const maxInflated = 1 << 30

// inflater reads the values of MariaDB's COMPRESSED columns.
type inflater struct {
	source bytes.Reader
	flate  io.ReadCloser
}

// inflate returns the value that raw holds. Its first byte is zero before a value
// that is stored as it is. Otherwise it has the method in its high half, a bit
// for "no zlib wrapper" and the size of the length that follows.
func (r *Rows) inflate(raw []byte) ([]byte, error) {
	const zlibMethod, unwrapped = 8, 0x08
	in := wire.NewReader(raw)
	header := in.Byte()
	if header == 0 {
		return in.Rest(), nil
	}
	if header>>4 != zlibMethod {
		return nil, fault.UnreadableColumn.Mark(fmt.Errorf("it is compressed by a method that this version of binlogd does not know: "+
			"upgrade binlogd or drop the column's COMPRESSED attribute; %s", excludeRemedy))
	}
	size := bigEndian(in.Bytes(int(header & 7)))
	if size+uint64(r.inflated) > maxInflated {
		return nil, fmt.Errorf("its row inflates to more than the limit of 1 GiB: store smaller values; %s", excludeRemedy)
	}
	r.inflated += int(size)
	if header&unwrapped == 0 {
		in.Skip(2)
	}
	if size > longValue {
		// A long value gets a buffer of its own. The size that it claims is believed only as far as these bytes could inflate.
		const bestRatio = 1032
		return r.inflater.append(make([]byte, 0, min(size, bestRatio*uint64(len(raw)))+inflateRoom), in.Rest(), int(size))
	}
	out, err := r.inflater.append(r.scratch, in.Rest(), int(size))
	if err != nil {
		return nil, err
	}
	return r.keep(out), nil
}

// inflateRoom is the least that is offered to one read.
const inflateRoom = 512

func (z *inflater) append(dst, deflated []byte, size int) ([]byte, error) {
	z.source.Reset(deflated)
	if z.flate == nil {
		z.flate = flate.NewReader(&z.source)
	} else if err := z.flate.(flate.Resetter).Reset(&z.source, nil); err != nil {
		return nil, fmt.Errorf("resetting the inflater: %w", err)
	}

	// The buffer grows with what really comes out, not with the size claimed.
	end := len(dst) + size
	for len(dst) <= end {
		dst = slices.Grow(dst, inflateRoom)
		n, err := z.flate.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
		if errors.Is(err, io.EOF) && len(dst) == end {
			return dst, nil
		}
		if err != nil {
			break
		}
	}
	return nil, damaged("a compressed value does not inflate to its stated size")
}

package row

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"

	"github.com/binlogd/binlogd/internal/wire"
)

// maxInflated is the most that the COMPRESSED columns of one change may inflate
// to. It is the most that a server sends to a client in one row.
const maxInflated = 1 << 30

// inflater reads the values of MariaDB's COMPRESSED columns.
type inflater struct {
	source bytes.Reader
	flate  io.ReadCloser
}

// append appends the value that raw holds. Its first byte is zero before a value
// that is stored as it is. Otherwise it has the method in its high half, a bit
// for "no zlib wrapper" and the size of the length that follows.
func (z *inflater) append(dst, raw []byte) ([]byte, error) {
	const zlibMethod, unwrapped = 8, 0x08
	r := wire.NewReader(raw)
	header := r.Byte()
	if header == 0 {
		return append(dst, r.Rest()...), nil
	}
	if header>>4 != zlibMethod {
		return nil, fmt.Errorf("it is compressed by a method that this version of binlogd does not know: upgrade binlogd or drop the column's COMPRESSED attribute; %s", wayOn)
	}
	size := bigEndian(r.Bytes(int(header & 7)))
	if size+uint64(len(dst)) > maxInflated {
		return nil, fmt.Errorf("its row inflates to more than the limit of 1 GiB: store smaller values; %s", wayOn)
	}
	if header&unwrapped == 0 {
		r.Skip(2)
	}
	z.source.Reset(r.Rest())
	if z.flate == nil {
		z.flate = flate.NewReader(&z.source)
	} else if err := z.flate.(flate.Resetter).Reset(&z.source, nil); err != nil {
		return nil, fmt.Errorf("resetting the inflater: %w", err)
	}

	// The buffer grows with what really comes out, not with the size claimed.
	end := len(dst) + int(size)
	for len(dst) <= end {
		dst = slices.Grow(dst, 512)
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

package format

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/quote"
)

// AppendValue appends the JSON of v, whose column has scale fractional digits.
func AppendValue(dst []byte, v *row.Value, scale int) []byte {
	dst, _ = (&column{scale: scale}).append(dst, v)
	return dst
}

// append appends a comma, the column's name and v. It fails only for a number
// that is not finite.
func (c *column) append(dst []byte, v *row.Value) (out []byte, ok bool) {
	dst = append(dst, c.member...)
	switch v.Kind {
	case row.Absent, row.Null:
		dst = append(dst, "null"...)
	case row.Int:
		if c.quoted {
			return append(strconv.AppendInt(append(dst, '"'), int64(v.Num), 10), '"'), true
		}
		dst = strconv.AppendInt(dst, int64(v.Num), 10)
	case row.Uint:
		if c.quoted {
			return append(strconv.AppendUint(append(dst, '"'), v.Num, 10), '"'), true
		}
		dst = strconv.AppendUint(dst, v.Num, 10)
	case row.Float32:
		return appendFloat(dst, float64(math.Float32frombits(uint32(v.Num))), 32)
	case row.Float64:
		return appendFloat(dst, math.Float64frombits(v.Num), 64)
	case row.Decimal:
		dst = append(append(append(dst, '"'), v.Bytes...), '"')
	case row.Date:
		dst = append(row.Calendar(v.Num).AppendDate(append(dst, '"')), '"')
	case row.DateTime:
		dst = append(row.Calendar(v.Num).AppendDateTime(append(dst, '"'), 'T', c.scale), '"')
	case row.Timestamp:
		dst = append(row.Calendar(v.Num).AppendDateTime(append(dst, '"'), 'T', c.scale), 'Z', '"')
	case row.Time:
		dst = append(row.AppendTime(append(dst, '"'), int64(v.Num), c.scale), '"')
	case row.Text, row.Enum:
		dst = quote.JSON(dst, v.Bytes)
	case row.Binary:
		dst = appendBase64(dst, v.Bytes)
	case row.Set:
		dst = appendSet(dst, v.Bytes)
	case row.JSON:
		dst = append(dst, v.Bytes...)
	case row.Geometry:
		dst = appendSpatial(dst, v, Keep)
	case row.LongText, row.LongJSON:
		dst = streamText(dst, v, v.Kind == row.LongText, Keep)
	case row.Vector:
		return appendVector(dst, v.Bytes, appendFloat)
	}
	return dst, true
}

// appendSet relies on the servers, which allow no comma in a label.
func appendSet(dst, labels []byte) []byte {
	start := len(dst)
	if len(labels) > 0 {
		for label := range bytes.SplitSeq(labels[1:], []byte{','}) {
			dst = quote.JSON(append(dst, ','), label)
		}
	}
	return enclose(dst, start, '[', ']')
}

func appendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}

// appendFloat uses an exponent only where JavaScript would.
func appendFloat(dst []byte, f float64, bits int) (out []byte, ok bool) {
	abs := math.Abs(f)
	least, limit := 1e-6, 1e21
	if bits == 32 {
		least, limit = float64(float32(least)), float64(float32(limit))
	}
	if abs == 0 || abs >= least && abs < limit {
		return strconv.AppendFloat(dst, f, 'f', -1, bits), true
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, bits)
	if n := len(dst); n >= 3 && string(dst[n-3:n-1]) == "-0" {
		dst = append(dst[:n-2], dst[n-1]) // 1e-07 is 1e-7
	}
	return dst, abs <= math.MaxFloat64
}

func appendVector(dst, b []byte, number func([]byte, float64, int) ([]byte, bool)) (out []byte, ok bool) {
	start := len(dst)
	for ; len(b) >= 4; b = b[4:] {
		f := math.Float32frombits(binary.LittleEndian.Uint32(b))
		if dst, ok = number(append(dst, ','), float64(f), 32); !ok {
			return dst, false
		}
	}
	return enclose(dst, start, '[', ']'), true
}

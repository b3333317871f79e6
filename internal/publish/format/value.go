package format

import (
	"bytes"
	"math"
	"strconv"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/quote"
)

// AppendValue appends v as binlogd's own format has it. Its column has scale fractional digits.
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

// streamValue is the valueStreamer of binlogd's own format.
func streamValue(t *Table, dst []byte, i int, v *row.Value, drain Drain) (out []byte, ok bool) {
	switch kind := v.Kind.Converted(); kind {
	case row.Text, row.JSON:
		return streamText(dst, v, kind == row.Text, drain), true
	case row.Binary:
		return streamBase64(dst, v.Bytes, drain), true
	case row.Geometry:
		return appendSpatial(dst, v, drain), true
	default:
		unnamed := t.columns[i]
		unnamed.member = nil
		return unnamed.append(dst, v)
	}
}

// appendSet splits labels at the commas, since the servers allow none within a label.
func appendSet(dst, labels []byte) []byte {
	start := len(dst)
	if len(labels) > 0 {
		for label := range bytes.SplitSeq(labels[1:], []byte{','}) {
			dst = quote.JSON(append(dst, ','), label)
		}
	}
	return enclose(dst, start, '[', ']')
}

func appendSpatial(dst []byte, v *row.Value, drain Drain) []byte {
	dst = strconv.AppendUint(append(dst, `{"srid":`...), v.Num, 10)
	return append(streamBase64(append(dst, `,"wkb":`...), v.Bytes, drain), '}')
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

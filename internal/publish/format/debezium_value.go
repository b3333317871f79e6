package format

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/quote"
)

// appendDebezium appends v as Debezium encodes it from a binlog, with
// decimal.handling.mode=string. It fails only for a number that is not finite.
func appendDebezium(dst []byte, c *row.Column, v *row.Value) (out []byte, ok bool) {
	switch v.Kind {
	case row.Absent, row.Null:
		dst = append(dst, "null"...)
	case row.Int, row.Uint:
		dst = appendInteger(dst, c, v.Num)
	case row.Float32:
		return appendJavaFloat(dst, float64(math.Float32frombits(uint32(v.Num))), 32)
	case row.Float64:
		return appendJavaFloat(dst, math.Float64frombits(v.Num), 64)
	case row.Date, row.DateTime:
		dst = appendSinceEpoch(dst, c, row.Calendar(v.Num))
	case row.Timestamp:
		dst = appendZoned(dst, c, row.Calendar(v.Num))
	case row.Time:
		dst = strconv.AppendInt(dst, int64(v.Num), 10)
	case row.Decimal, row.Text, row.Enum, row.JSON:
		dst = quote.JSON(dst, v.Bytes)
	case row.Set:
		dst = quote.JSON(dst, bytes.TrimPrefix(v.Bytes, []byte{','}))
	case row.Binary:
		dst = appendBase64(dst, v.Bytes)
	case row.Geometry:
		return appendGeometry(dst, c, v, Keep)
	case row.LongText, row.LongJSON:
		dst = streamText(dst, v, true, Keep)
	case row.Vector:
		return appendVector(dst, v.Bytes, appendJavaFloat)
	}
	return dst, true
}

// streamDebezium is the valueStreamer of Debezium's format.
func streamDebezium(t *Table, dst []byte, i int, v *row.Value, drain Drain) (out []byte, ok bool) {
	switch v.Kind.Converted() {
	case row.Text, row.JSON:
		return streamText(dst, v, true, drain), true
	case row.Binary:
		return streamBase64(dst, v.Bytes, drain), true
	case row.Geometry:
		return appendGeometry(dst, &t.table.Columns[i], v, drain)
	default:
		return appendDebezium(dst, &t.table.Columns[i], v)
	}
}

func appendInteger(dst []byte, c *row.Column, n uint64) []byte {
	switch {
	case c.Type == row.TypeBit && c.Length == 1:
		return strconv.AppendBool(dst, n != 0)
	case c.Type == row.TypeBit:
		var bits [8]byte
		binary.LittleEndian.PutUint64(bits[:], n)
		return appendBase64(dst, bits[:(c.Length+7)/8])
	case c.Type == row.TypeYear && n == 0:
		n = 1900
	}
	// A BIGINT UNSIGNED wraps, since its consumers read it into a Java long.
	return strconv.AppendInt(dst, int64(n), 10)
}

// appendJavaFloat always writes a point, so that no reader takes the column for one of integers.
func appendJavaFloat(dst []byte, f float64, bits int) (out []byte, ok bool) {
	abs := math.Abs(f)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return dst, false
	}
	form := byte('E')
	if abs == 0 || abs >= 1e-3 && abs < 1e7 {
		form = 'f'
	}
	var buffer [32]byte
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(buffer[:0], f, form, -1, bits), []byte{'E'})
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if !scientific {
		return dst, true
	}
	dst = append(dst, 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent, "+-0")...), true
}

// appendSinceEpoch counts days for a DATE, and milli- or microseconds for a DATETIME.
func appendSinceEpoch(dst []byte, c *row.Column, at row.Calendar) []byte {
	const secondsPerDay = 24 * 60 * 60
	t, valid := instant(at)
	switch {
	case !valid && c.Nullable:
		return append(dst, "null"...)
	case !valid:
		return append(dst, '0')
	case c.Type == row.TypeDate:
		return strconv.AppendInt(dst, t.Unix()/secondsPerDay, 10)
	case c.Scale <= 3:
		return strconv.AppendInt(dst, t.UnixMilli(), 10)
	}
	return strconv.AppendInt(dst, t.UnixMicro(), 10)
}

// instant fails for zero and impossible dates. Like Debezium's enable.time.adjuster, it takes years below 100 for 1970 to 2069.
func instant(at row.Calendar) (t time.Time, valid bool) {
	year, month, day := at.Date()
	hour, minute, second, micro := at.Clock()
	switch {
	case year == 0 || month == 0:
		return t, false
	case year < 70:
		year += 2000
	case year < 100:
		year += 1900
	}
	t = time.Date(year, time.Month(month), day, hour, minute, second, micro*1000, time.UTC)
	return t, t.Day() == day
}

func appendZoned(dst []byte, c *row.Column, at row.Calendar) []byte {
	switch {
	case at != 0:
		return append(at.AppendDateTime(append(dst, '"'), 'T', c.Scale), 'Z', '"')
	case c.Nullable:
		return append(dst, "null"...)
	}
	return append(dst, `"1970-01-01T00:00:00Z"`...)
}

// appendGeometry gives a POINT column its coordinates too. The servers store WKB little-endian.
func appendGeometry(dst []byte, c *row.Column, v *row.Value, drain Drain) (out []byte, ok bool) {
	const header, pointSize = 5, 21
	dst = append(dst, '{')
	if c.Point && len(v.Bytes) == pointSize {
		for i, name := range [...]string{`"x":`, `"y":`} {
			f := math.Float64frombits(binary.LittleEndian.Uint64(v.Bytes[header+8*i:]))
			dst, ok = appendJavaFloat(append(dst, name...), f, 64)
			if !ok {
				return dst, false
			}
			dst = append(dst, ',')
		}
	}
	dst = streamBase64(append(dst, `"wkb":`...), v.Bytes, drain)
	dst = append(dst, `,"srid":`...)
	if v.Num == 0 {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendUint(dst, v.Num, 10)
	}
	if !c.Point {
		dst = append(dst, `,"extensions":null`...)
	}
	return append(dst, '}'), true
}

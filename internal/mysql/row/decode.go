package row

import (
	"encoding/binary"
	"fmt"
)

// decode sets v from raw, which is a whole value without its length prefix.
func (r *Rows) decode(v *Value, f *field, raw []byte) error {
	valid := true
	*v = Value{}
	switch f.Type {
	case TypeTinyInt, TypeSmallInt, TypeMediumInt, TypeInt, TypeBigInt:
		v.Kind, v.Num = Uint, littleEndian(raw)
		if !f.Unsigned {
			spare := uint(64-8*len(raw)) & 63
			v.Kind, v.Num = Int, uint64(int64(v.Num<<spare)>>spare)
		}
	case TypeYear:
		v.Kind = Uint
		if raw[0] != 0 {
			v.Num = 1900 + uint64(raw[0])
		}
	case TypeBit:
		v.Kind, v.Num = Uint, bigEndian(raw)
	case TypeFloat:
		v.Kind, v.Num = Float32, f.floatBits(raw)
	case TypeDouble:
		v.Kind, v.Num = Float64, f.floatBits(raw)
	case TypeDecimal:
		var out []byte
		out, valid = appendDecimal(r.scratch, raw, f.Length, f.Scale)
		v.Kind, v.Bytes = Decimal, r.keep(out)
	case TypeDate, TypeDateTime, TypeTimestamp, TypeTime:
		valid = f.decodeTime(v, raw)
	case TypeChar, TypeVarChar, TypeText, TypeBinary, TypeVarBinary, TypeBlob:
		return r.decodeString(v, f, raw)
	case TypeEnum:
		v.Kind, v.Num = Enum, littleEndian(raw)
		valid = v.Num <= uint64(len(f.Labels))
		if valid && v.Num > 0 {
			v.Bytes = f.Labels[v.Num-1]
		}
	case TypeSet:
		v.Kind, v.Num = Set, littleEndian(raw)
		valid = v.Num>>len(f.Labels) == 0
		v.Bytes = r.keep(appendLabels(r.scratch, f.Labels, v.Num))
	case TypeJSON:
		valid = r.decodeJSON(v, raw)
	case TypeGeometry:
		v.Kind = Geometry
		// A NOT NULL column that was given no value holds no bytes.
		if len(raw) >= 4 {
			v.Num, v.Bytes = littleEndian(raw[:4]), raw[4:]
		} else {
			valid = len(raw) == 0
		}
	case TypeVector:
		v.Kind, v.Bytes = Vector, raw
		valid = len(raw)%4 == 0
	}
	if !valid {
		return damaged("a value is impossible for its type")
	}
	if f.inexact != nil {
		return f.refuseInexact(v.Num)
	}
	return nil
}

// refuseInexact fails if the value of an ENUM or SET uses a label that may be wrong.
func (f *field) refuseInexact(value uint64) error {
	for _, i := range f.inexact {
		if f.Type == TypeEnum && value == uint64(i+1) || f.Type == TypeSet && value>>i&1 != 0 {
			return fmt.Errorf("%w: a row uses label %d, %q, in which a ? may stand for another character; "+
				"grant the account SELECT on the table, or write the labels out for binlogd schema set", ErrInexactLabel, i+1, f.Labels[i])
		}
	}
	return nil
}

func (f *field) decodeTime(v *Value, raw []byte) (valid bool) {
	switch {
	case !f.OldTemporal:
		return decodeTemporal(v, f.Type, raw)
	case f.Scale == 0:
		return decodeOldTemporal(v, f.Type, raw)
	}
	return decodeOldFractional(v, f.Type, f.Scale, raw)
}

func (r *Rows) decodeJSON(v *Value, raw []byte) (valid bool) {
	if r.isLong(raw) {
		v.Kind, v.Bytes = LongJSON, raw
		return printPieces(raw, func([]byte) {})
	}
	out, valid := appendDocument(r.scratch, raw)
	v.Kind, v.Bytes = JSON, r.keep(out)
	return valid
}

func (r *Rows) decodeString(v *Value, f *field, raw []byte) (err error) {
	if f.compressed {
		raw, err = r.inflate(raw)
		if err != nil {
			return err
		}
	}
	switch f.Type {
	case TypeBinary:
		// The binlog drops the trailing zero bytes that SELECT shows.
		if missing := f.Length - len(raw); missing > 0 {
			out := append(r.scratch, raw...) //nolint:gocritic // keep stores it
			for range missing {
				out = append(out, 0)
			}
			raw = r.keep(out)
		}
		v.Kind = Binary
	case TypeVarBinary, TypeBlob:
		v.Kind = Binary
	default:
		v.Kind = Text
		switch {
		case f.charset.Verbatim(raw):
		case r.isLong(raw):
			v.Kind, v.Num = LongText, uint64(f.charset.ID())
		default:
			raw = r.keep(f.charset.Append(r.scratch, raw))
		}
	}
	v.Bytes = raw
	return nil
}

func (f *field) floatBits(raw []byte) uint64 {
	bits := littleEndian(raw)
	if sign := uint64(1) << (8*len(raw) - 1); f.hidesNegativeZero && bits == sign {
		return 0
	}
	return bits
}

func appendLabels(dst []byte, labels [][]byte, members uint64) []byte {
	for i, label := range labels {
		if members>>i&1 != 0 {
			dst = append(append(dst, ','), label...)
		}
	}
	return dst
}

func littleEndian(b []byte) (n uint64) {
	switch len(b) {
	case 8:
		return binary.LittleEndian.Uint64(b)
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	}
	for i := len(b) - 1; i >= 0; i-- {
		n = n<<8 | uint64(b[i])
	}
	return n
}

func bigEndian(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}

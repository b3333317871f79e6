package row

import (
	"bytes"
	"strconv"
)

// Op is what an event reports.
type Op uint8

// The operations. Only the first three come from rows events.
const (
	Insert Op = iota
	Update
	Delete
	Read
	Truncate
	DDL
)

// String returns the name that subjects and events use.
func (o Op) String() string {
	switch o {
	case Insert:
		return "insert"
	case Update:
		return "update"
	case Delete:
		return "delete"
	case Read:
		return "read"
	case Truncate:
		return "truncate"
	case DDL:
		return "ddl"
	}
	return "op" + strconv.Itoa(int(o))
}

// Kind says how to read a Value.
type Kind uint8

// The kinds, with the fields that each uses. Other fields are zero.
const (
	Absent    Kind = iota // the server did not log the column
	Null                  // SQL NULL
	Int                   // Num, as an int64
	Uint                  // Num; also YEAR and BIT
	Float32               // Num, as math.Float32bits
	Float64               // Num, as math.Float64bits
	Decimal               // Bytes, as digits at the column's scale: -19.90
	Date                  // Num, as a Calendar
	DateTime              // Num, as a Calendar
	Timestamp             // Num, as a Calendar in UTC
	Time                  // Num, as an int64 of microseconds
	Text                  // Bytes, in UTF-8 but not validated
	Binary                // Bytes
	Enum                  // Bytes is the label; Num counts labels from 1, and is 0 for the error value
	Set                   // Bytes has each label after a comma; Num has a bit for each, lowest first
	JSON                  // Bytes, as the server prints the document but without its spacing
	Geometry              // Num is the SRID, Bytes the WKB
	Vector                // Bytes, as little-endian float32s
	// The last two stand for a Text or JSON that is too long to convert in memory. Only Value.Pieces can read them.
	LongText
	LongJSON
)

// Value is one column of one row. It owes nothing to the binlog's encoding, so
// that rows from SELECT can take the same form.
type Value struct {
	Kind  Kind
	Num   uint64
	Bytes []byte
}

// ValueSize is the memory that a Value takes besides its Bytes.
const ValueSize = 40

// Size adds up the Bytes of an image.
func Size(image []Value) (size int) {
	for i := range image {
		size += len(image[i].Bytes)
	}
	return size
}

// Equal reports whether v and w are the same value, byte for byte.
func (v *Value) Equal(w *Value) bool {
	if v.Kind == w.Kind && v.Num == w.Num && bytes.Equal(v.Bytes, w.Bytes) {
		return true
	}
	return max(v.Kind, w.Kind) >= LongText && v.convertsLike(w)
}

// Package wire reads the little-endian fields of binlog events without ever
// indexing past their end. Damaged input therefore gives an error, and never a panic.
package wire

import "errors"

var (
	// ErrShort means that a field reaches past the end of the data.
	ErrShort = errors.New("data ends in the middle of a field")
	// ErrPacked means that a packed integer starts with a byte that none may start with.
	ErrPacked = errors.New("invalid packed integer")
)

// Reader is a cursor over a byte slice. After its first failure it is empty and
// every read returns zero, so a parser may check Err once, at the end.
type Reader struct {
	b   []byte
	err error
}

// NewReader returns a cursor at the start of b.
func NewReader(b []byte) Reader { return Reader{b: b} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Len returns the number of unread bytes.
func (r *Reader) Len() int { return len(r.b) }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.b) == 0 {
		r.fail(ErrShort)
		return 0
	}
	c := r.b[0]
	r.b = r.b[1:]
	return c
}

// Uint reads an unsigned integer of n bytes, at most 8.
func (r *Reader) Uint(n int) uint64 {
	var v uint64
	for i, c := range r.Bytes(n) {
		v |= uint64(c) << (8 * uint(i))
	}
	return v
}

// Packed reads one of MySQL's length-encoded integers.
func (r *Reader) Packed() uint64 {
	switch c := r.Byte(); c {
	case 252:
		return r.Uint(2)
	case 253:
		return r.Uint(3)
	case 254:
		return r.Uint(8)
	case 251, 255:
		r.fail(ErrPacked)
		return 0
	default:
		return uint64(c)
	}
}

// Bytes reads n bytes without copying them. A negative n, which is what a huge
// length becomes as an int, fails like any other that does not fit.
func (r *Reader) Bytes(n int) []byte {
	if uint(n) > uint(len(r.b)) {
		r.fail(ErrShort)
		return nil
	}
	b := r.b[:n:n]
	r.b = r.b[n:]
	return b
}

// Skip passes over n bytes.
func (r *Reader) Skip(n int) { r.Bytes(n) }

// Rest reads all that is left, without copying it.
func (r *Reader) Rest() []byte { return r.Bytes(len(r.b)) }

func (r *Reader) fail(err error) {
	r.b = nil
	if r.err == nil {
		r.err = err
	}
}

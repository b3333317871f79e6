// Package charset converts text from the character sets of MySQL and MariaDB to
// UTF-8, with the same result as the server's own CONVERT.
//
// Invariants:
//   - Converting never fails. As on the server, a character that Unicode lacks becomes '?'.
//   - Converted text is valid UTF-8. Half of a surrogate pair, which the server would pass on, becomes U+FFFD.
//     Text that is stored as UTF-8 is copied without being validated.
//
// corrections.go is generated from a server's answers, and the tests compare every character with a server.
package charset

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// unmapped stands for a character without a Unicode equivalent, and for a byte
// that starts no character.
const unmapped = '?'

// Charset is one character set. It is safe for concurrent use.
type Charset struct {
	// next reads the first character of its non-empty argument. It is nil for
	// text that is stored as UTF-8.
	next func([]byte) (r rune, size int)
	// ascii is set when bytes below 0x80 stand for themselves.
	ascii bool
	id    uint8
}

// names gives each ID its character set.
var names = append([]string{"utf8mb4", "ucs2", "utf16", "utf16le", "utf32"}, slices.Sorted(maps.Keys(legacySets))...)

// ID returns the number that ByID takes. It holds within one process only, so it must not be stored.
func (c Charset) ID() uint8 { return c.id }

// ByID returns the character set that has an ID.
func ByID(id uint8) Charset {
	c, _ := Lookup(names[id]) // it knows all of names
	return c
}

// Lookup returns the character set that the server calls name. Like the
// server's CONVERT, it takes "binary" to hold UTF-8.
func Lookup(name string) (Charset, error) {
	c, err := lookup(name)
	if c.next != nil {
		c.id = uint8(slices.Index(names, name))
	}
	return c, err
}

func lookup(name string) (Charset, error) {
	switch name {
	case "utf8mb4", "utf8mb3", "utf8", "binary":
		return Charset{}, nil
	case "ucs2":
		return Charset{next: nextUCS2}, nil
	case "utf16":
		return Charset{next: func(b []byte) (rune, int) { return nextUTF16(b, 0) }}, nil
	case "utf16le":
		return Charset{next: func(b []byte) (rune, int) { return nextUTF16(b, 1) }}, nil
	case "utf32":
		return Charset{next: nextUTF32}, nil
	}
	if l, ok := legacySets[name]; ok {
		return l.charset(name), nil
	}
	return Charset{}, fmt.Errorf("character set %q is unknown to binlogd", name)
}

// Verbatim reports whether Append would only copy b.
func (c Charset) Verbatim(b []byte) bool {
	return c.next == nil || c.ascii && isASCII(b)
}

// Append appends b as UTF-8. Text that is stored as UTF-8 is not validated.
func (c Charset) Append(dst, b []byte) []byte {
	if c.next == nil {
		return append(dst, b...)
	}
	dst, _ = c.convert(dst, b, 0)
	return dst
}

// Pieces converts about size bytes of b at a time, and calls each with the result, which is valid until the next call.
func (c Charset) Pieces(b []byte, size int, each func([]byte)) {
	if c.next == nil {
		each(b)
		return
	}
	for piece := []byte(nil); len(b) > 0; {
		piece, b = c.convert(piece[:0], b, max(len(b)-size, 0))
		each(piece)
	}
}

// convert appends characters until no more than leave bytes of b remain.
func (c Charset) convert(dst, b []byte, leave int) (out, rest []byte) {
	for len(b) > leave {
		r, n := rune(b[0]), 1
		if !c.ascii || r >= utf8.RuneSelf {
			r, n = c.next(b)
		}
		dst = utf8.AppendRune(dst, r)
		b = b[n:]
	}
	return dst, b
}

func isASCII(b []byte) bool {
	var all uint64
	for ; len(b) >= 8; b = b[8:] {
		all |= binary.LittleEndian.Uint64(b)
	}
	for _, c := range b {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

func nextUCS2(b []byte) (rune, int) {
	if len(b) < 2 {
		return unmapped, len(b)
	}
	return rune(binary.BigEndian.Uint16(b)), 2
}

// nextUTF16 reads units whose more significant byte is at index high.
func nextUTF16(b []byte, high int) (rune, int) {
	if len(b) < 2 {
		return unmapped, len(b)
	}
	r := rune(b[high])<<8 | rune(b[1-high])
	if utf16.IsSurrogate(r) && len(b) >= 4 {
		if pair := utf16.DecodeRune(r, rune(b[2+high])<<8|rune(b[3-high])); pair != utf8.RuneError {
			return pair, 4
		}
	}
	return r, 2
}

func nextUTF32(b []byte) (rune, int) {
	if len(b) < 4 {
		return unmapped, len(b)
	}
	if binary.BigEndian.Uint32(b) >= 1<<21 { // a label given in hex can be too large for four bytes of UTF-8
		return unmapped, 4
	}
	return rune(binary.BigEndian.Uint32(b)), 4
}

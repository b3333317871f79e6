// Package quote writes JSON strings, quickly and always as valid UTF-8.
//
// It appends to the caller's buffer and allocates nothing else. Text gives the same
// bytes whether it is written at once, or in parts that are cut at a [Boundary].
package quote

import (
	"encoding/binary"
	"unicode/utf8"
)

// JSON appends s as a JSON string. It escapes exactly what MySQL escapes in a
// JSON document, so that a document reads the same from the binlog as from
// SELECT. Whatever is not UTF-8 becomes U+FFFD.
func JSON(dst, s []byte) []byte {
	return append(Contents(append(dst, '"'), s), '"')
}

// Boundary returns where to cut s, at most n bytes in, so that the Contents of
// the two parts are those of the whole. n must be at least utf8.UTFMax.
func Boundary(s []byte, n int) int {
	if len(s) <= n {
		return len(s)
	}
	for i := n; i > n-utf8.UTFMax; i-- {
		if utf8.RuneStart(s[i]) {
			return i
		}
	}
	return n // no character reaches this far
}

// Contents is JSON without the quotation marks.
func Contents(dst, s []byte) []byte {
	copied := 0
	for i := 0; i < len(s); {
		if len(s)-i >= 8 && plain(binary.LittleEndian.Uint64(s[i:])) {
			i += 8
			continue
		}
		// Go bytewise over the word that held something special.
		for end := min(i+8, len(s)); i < end; {
			c := s[i]
			switch {
			case c >= 0xE1 && c <= 0xEC && len(s)-i >= 3 && s[i+1]&0xC0 == 0x80 && s[i+2]&0xC0 == 0x80:
				i += 3 // most of Chinese, Japanese and Korean
			case c >= utf8.RuneSelf:
				n, valid := sequence(s[i:])
				if !valid {
					dst = append(append(dst, s[copied:i]...), "\uFFFD"...)
					copied = i + n
				}
				i += n
			case c < ' ' || c == '"' || c == '\\':
				dst = escape(append(dst, s[copied:i]...), c)
				i++
				copied = i
			default:
				i++
			}
		}
	}
	return append(dst, s[copied:]...)
}

// plain reports whether all eight bytes of w are ASCII that needs no escape.
// It relies on subtraction, which sets the top bit of any byte that was less than the amount taken from it.
func plain(w uint64) bool {
	const each = 0x0101010101010101
	control := w - each*' '
	quote := (w ^ each*'"') - each
	backslash := (w ^ each*'\\') - each
	return (w|control|quote|backslash)&(each*0x80) == 0
}

// sequence measures the multi-byte character that starts s.
func sequence(s []byte) (n int, valid bool) {
	if _, n := utf8.DecodeRune(s); n > 1 {
		return n, true
	}
	// The servers store half of a surrogate pair as one character.
	if len(s) >= 3 && s[0] == 0xED && s[1]&0xE0 == 0xA0 && s[2]&0xC0 == 0x80 {
		return 3, false
	}
	return 1, false
}

func escape(dst []byte, c byte) []byte {
	const hex = "0123456789abcdef"
	switch c {
	case '"', '\\':
		return append(dst, '\\', c)
	case '\b':
		return append(dst, `\b`...)
	case '\f':
		return append(dst, `\f`...)
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
}

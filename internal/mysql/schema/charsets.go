package schema

import (
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/charset"
)

const (
	binary  = "binary"
	utf8mb3 = "utf8mb3" // also where the server calls it utf8
	utf8mb4 = "utf8mb4"
	// inherited stands for CHARACTER SET DEFAULT.
	inherited = "default"
)

// canonical returns the one name that is used here for a character set that the server has named.
func canonical(name string) string {
	if name == "utf8" {
		return utf8mb3
	}
	return name
}

// charsetClause reads CHARACTER SET or COLLATE into set, and reports whether one came next.
func (p *parser) charsetClause(set *string) bool {
	switch {
	case p.accept("CHARSET"), p.accept("CHARACTER", "SET"), p.accept("CHAR", "SET"):
		p.accept("=")
		*set = p.charsetNamed(strings.ToLower(p.nameOrString()))
	case p.accept("COLLATE"):
		p.accept("=")
		// A collation's name begins with its character set. These two go with whichever set applies.
		if name, _, _ := strings.Cut(strings.ToLower(p.nameOrString()), "_"); name != "default" && name != "uca1400" {
			*set = p.charsetNamed(name)
		}
	default:
		return false
	}
	return true
}

// defaultCharsetClause is charsetClause for the default of a table or database, which in MySQL 5.7 COLLATE DEFAULT resets.
func (p *parser) defaultCharsetClause(set *string) bool {
	resets := p.session.is57() && (p.at("COLLATE", "DEFAULT") || p.at("COLLATE", "=", "DEFAULT"))
	ok := p.charsetClause(set)
	if resets {
		*set = inherited
	}
	return ok
}

func (p *parser) charsetNamed(name string) string {
	if name == "utf8" && p.session.UTF8IsMB4 {
		return utf8mb4
	}
	if _, err := charset.Lookup(name); err != nil && name != inherited {
		p.fail(fmt.Errorf("binlogd does not know the character set %.64q", name))
	}
	return canonical(name)
}

// maxCharBytes returns the most bytes that a character takes.
func maxCharBytes(set string) int {
	switch set {
	case utf8mb4, "utf16", "utf16le", "utf32", "gb18030":
		return 4
	case utf8mb3, "ujis", "eucjpms":
		return 3
	case "ucs2", "big5", "cp932", "euckr", "gb2312", "gbk", "sjis":
		return 2
	}
	return 1
}

// isWide reports whether even ASCII takes several bytes in a character set.
func isWide(set string) bool {
	return set == "ucs2" || set == "utf16" || set == "utf16le" || set == "utf32"
}

func isUTF8(set string) bool { return set == utf8mb3 || set == utf8mb4 }

// decode converts text to UTF-8, as package row does a logged label.
func decode(set, text string) string {
	c, _ := charset.Lookup(set) // an unknown set has failed the statement already
	return string(c.Append(nil, []byte(text)))
}

// repertoire gives the bytes of the characters of a set.
type repertoire struct {
	set   string
	codes map[rune]string // built on first use
}

// encode returns the bytes of a character, or false if the set lacks it or it cannot be told.
func (r *repertoire) encode(c rune) (string, bool) {
	switch {
	case isWide(r.set):
		return encodeWide(r.set, c), r.set != "ucs2" || !beyondBMP(c)
	case r.set == utf8mb4, r.set == binary:
		return string(c), true
	case r.set == utf8mb3:
		return string(c), !beyondBMP(c)
	case r.set == "sjis" && c == '\\':
		return "\x81\x5f", true
	case r.set == "gb18030" && beyondBMP(c):
		return gb18030Code(0x90, int(c-0x10000)), true
	case c < utf8.RuneSelf && decode(r.set, string(c)) == string(c):
		return string(c), true
	}
	if r.codes == nil {
		r.build()
	}
	code, ok := r.codes[c]
	return code, ok
}

func beyondBMP(c rune) bool { return c > 0xFFFF }

func encodeWide(set string, c rune) string {
	if set == "utf32" {
		return string([]byte{0, byte(c >> 16), byte(c >> 8), byte(c)})
	}
	var code []byte
	for _, unit := range utf16.AppendRune(nil, c) {
		if set == "utf16le" {
			unit = bits.ReverseBytes16(unit)
		}
		code = append(code, byte(unit>>8), byte(unit))
	}
	return string(code)
}

func (r *repertoire) build() {
	r.codes = map[rune]string{}
	set, _ := charset.Lookup(r.set) // an unknown set has failed the statement already
	var text []byte
	add := func(code ...byte) {
		text = set.Append(text[:0], code)
		if c, size := utf8.DecodeRune(text); size == len(text) && c != '?' && r.codes[c] == "" {
			r.codes[c] = string(code)
		}
	}
	wide := maxCharBytes(r.set) > 1
	for first := range 256 {
		if !wide || first != 0x80 { // the server converts nothing to that byte
			add(byte(first))
		}
		copies := r.set == "cp932" && (first == 0xED || first == 0xEE) // of characters that have a later code
		for second := 0; second < 256 && first >= utf8.RuneSelf && wide && !copies; second++ {
			add(byte(first), byte(second))
		}
	}
	const eucRow, gb18030BMP = 94, 39420
	for n := 0; n < eucRow*eucRow && maxCharBytes(r.set) == 3; n++ {
		add(0x8F, byte(0xA1+n/eucRow), byte(0xA1+n%eucRow))
	}
	for n := 0; n < gb18030BMP && r.set == "gb18030"; n++ {
		add([]byte(gb18030Code(0x81, n))...)
	}
}

// gb18030Code returns the nth code of four bytes, counted from the first with a certain lead byte.
func gb18030Code(lead, n int) string {
	return string([]byte{byte(lead + n/12600), byte('0' + n/1260%10), byte(0x81 + n/10%126), byte('0' + n%10)})
}

// has reports whether a character is certain to survive conversion into the set.
func (r *repertoire) has(c rune) bool {
	if r.set == "gb18030" {
		return true
	}
	_, ok := r.encode(c)
	return ok
}

// encodeAll is encode for a whole text.
func (r *repertoire) encodeAll(text string) (string, bool) {
	if isUTF8(r.set) || r.set == binary {
		return text, true
	}
	var b strings.Builder
	for _, c := range text {
		code, ok := r.encode(c)
		if !ok {
			return "", false
		}
		b.WriteString(code)
	}
	return b.String(), true
}

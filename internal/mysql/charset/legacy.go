package charset

import (
	"iter"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

//go:generate go test -run TestMatchesServer -update

// legacy describes a character set that is not an encoding of Unicode: the
// nearest standard one, which the generated corrections then bring into line
// with the server.
type legacy struct {
	base encoding.Encoding
	// forms lists the multi-byte sequences. Each is a string of inclusive
	// bounds, a pair for each byte.
	forms []string

	// The table is built on first use, as most processes never need one.
	once  sync.Once
	built Charset
}

var (
	eucJPForms    = []string{"\x8E\x8E\xA1\xDF", "\xA1\xFE\xA1\xFE", "\x8F\x8F\xA1\xFE\xA1\xFE"}
	shiftJISForms = []string{"\x81\x9F\x40\x7E", "\x81\x9F\x80\xFC", "\xE0\xFC\x40\x7E", "\xE0\xFC\x80\xFC"}
)

var legacySets = map[string]*legacy{
	"armscii8": {base: charmap.ISO8859_1},
	"ascii":    {base: encoding.Nop},
	"cp1250":   {base: charmap.Windows1250},
	"cp1251":   {base: charmap.Windows1251},
	"cp1256":   {base: charmap.Windows1256},
	"cp1257":   {base: charmap.Windows1257},
	"cp850":    {base: charmap.CodePage850},
	"cp852":    {base: charmap.CodePage852},
	"cp866":    {base: charmap.CodePage866},
	"dec8":     {base: charmap.ISO8859_1},
	"geostd8":  {base: charmap.Windows1252},
	"greek":    {base: charmap.ISO8859_7},
	"hebrew":   {base: charmap.ISO8859_8},
	"hp8":      {base: charmap.ISO8859_1},
	"keybcs2":  {base: charmap.CodePage437},
	"koi8r":    {base: charmap.KOI8R},
	"koi8u":    {base: charmap.KOI8U},
	"latin1":   {base: charmap.Windows1252},
	"latin2":   {base: charmap.ISO8859_2},
	"latin5":   {base: charmap.ISO8859_9},
	"latin7":   {base: charmap.ISO8859_13},
	"macce":    {base: charmap.Macintosh},
	"macroman": {base: charmap.Macintosh},
	"swe7":     {base: encoding.Nop},
	"tis620":   {base: charmap.Windows874},

	"big5":    {base: traditionalchinese.Big5, forms: []string{"\xA1\xF9\x40\x7E", "\xA1\xF9\xA1\xFE"}},
	"cp932":   {base: japanese.ShiftJIS, forms: shiftJISForms},
	"eucjpms": {base: japanese.EUCJP, forms: eucJPForms},
	"euckr":   {base: korean.EUCKR, forms: []string{"\x81\xFE\x41\x5A", "\x81\xFE\x61\x7A", "\x81\xFE\x81\xFE"}},
	"gb18030": {base: simplifiedchinese.GB18030, forms: []string{"\x81\xFE\x40\x7E", "\x81\xFE\x80\xFE", "\x81\x84\x30\x39\x81\xFE\x30\x39"}},
	"gb2312":  {base: simplifiedchinese.GBK, forms: []string{"\xA1\xF7\xA1\xFE"}},
	"gbk":     {base: simplifiedchinese.GBK, forms: []string{"\x81\xFE\x40\x7E", "\x81\xFE\x80\xFE"}},
	"sjis":    {base: japanese.ShiftJIS, forms: shiftJISForms},
	"ujis":    {base: japanese.EUCJP, forms: eucJPForms},
}

// correction maps the sequences from first to last, read as big-endian numbers,
// to consecutive characters starting at r, or all of them to unmapped.
type correction struct {
	first, last uint32
	r           rune
}

func (c correction) at(code uint32) rune {
	if c.r == unmapped {
		return unmapped
	}
	return c.r + rune(code-c.first)
}

// table holds the character of each sequence, or zero where a multi-byte
// sequence is ill-formed.
type table struct {
	single [256]rune
	double *[1 << 15]rune // by both bytes, less the top bit
	triple *[1 << 15]rune // EUC-JP's sequences that start with 0x8F, by the other two
	quad   *[4 * quadsPerLead]rune
}

// GB 18030 numbers its four-byte sequences. Those of the first four lead bytes
// need a table; from lead byte 0x90 on they count through the higher planes.
const (
	quadsPerLead = 10 * 126 * 10
	firstAstral  = (0x90 - 0x81) * quadsPerLead
)

func (l *legacy) charset(name string) Charset {
	l.once.Do(func() {
		t := l.table(corrections[name])
		l.built = Charset{next: t.next, ascii: true}
		for c, r := range t.single[:utf8.RuneSelf] {
			l.built.ascii = l.built.ascii && r == rune(c)
		}
	})
	return l.built
}

func (l *legacy) table(fixes []correction) *table {
	t := new(table)
	decoder := l.base.NewDecoder()
	var buf [4 * utf8.UTFMax]byte
	for seq := range l.sequences() {
		n, _, err := decoder.Transform(buf[:], seq, true)
		r, size := utf8.DecodeRune(buf[:n])
		if err != nil || r == utf8.RuneError || size != n {
			r = unmapped
		}
		t.set(seq, r)
	}
	for _, fix := range fixes {
		for code := fix.first; code <= fix.last; code++ {
			t.set(sequenceOf(code), fix.at(code))
		}
	}
	return t
}

// sequences yields every single byte and every sequence of l's forms, in a reused slice.
func (l *legacy) sequences() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, form := range append([]string{"\x00\xFF"}, l.forms...) {
			if !expand(make([]byte, 0, 4), form, yield) {
				return
			}
		}
	}
}

func expand(prefix []byte, bounds string, yield func([]byte) bool) bool {
	if bounds == "" {
		return yield(prefix)
	}
	for c := int(bounds[0]); c <= int(bounds[1]); c++ {
		if !expand(append(prefix, byte(c)), bounds[2:], yield) {
			return false
		}
	}
	return true
}

func sequenceOf(code uint32) []byte {
	if code > 0xFF {
		return append(sequenceOf(code>>8), byte(code))
	}
	return []byte{byte(code)}
}

func (t *table) set(seq []byte, r rune) {
	switch len(seq) {
	case 1:
		t.single[seq[0]] = r
	case 2:
		ensure(&t.double)[pairIndex(seq)] = r
	case 3:
		ensure(&t.triple)[pairIndex(seq[1:])] = r
	case 4:
		ensure(&t.quad)[quadIndex(seq)] = r
	}
}

func ensure[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func (t *table) next(b []byte) (rune, int) {
	if t.double == nil || b[0] < 0x80 || len(b) < 2 {
		return t.single[b[0]], 1
	}
	if r := t.double[pairIndex(b)]; r != 0 {
		return r, 2
	}
	if t.triple != nil && len(b) >= 3 && b[0] == 0x8F && b[1] >= 0x80 {
		if r := t.triple[pairIndex(b[1:])]; r != 0 {
			return r, 3
		}
	}
	if t.quad != nil && len(b) >= 4 && isQuadHalf(b) && isQuadHalf(b[2:]) {
		switch i := quadIndex(b); {
		case i < len(t.quad):
			return t.quad[i], 4
		case i >= firstAstral && i-firstAstral+0x10000 <= utf8.MaxRune:
			return rune(i - firstAstral + 0x10000), 4
		}
		return unmapped, 4
	}
	return t.single[b[0]], 1
}

func pairIndex(b []byte) int { return int(b[0]&0x7F)<<8 | int(b[1]) }

func isQuadHalf(b []byte) bool { return 0x81 <= b[0] && b[0] <= 0xFE && '0' <= b[1] && b[1] <= '9' }

func quadIndex(b []byte) int {
	return ((int(b[0]-0x81)*10+int(b[1]-'0'))*126+int(b[2]-0x81))*10 + int(b[3]-'0')
}

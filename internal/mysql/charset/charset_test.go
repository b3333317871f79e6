package charset

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestDecodeOfIllFormedText(t *testing.T) {
	for _, c := range []struct{ name, in, want string }{
		{"utf8mb4", "a\xffb", "a\uFFFDb"},
		{"binary", "caf\xc3\xa9", "café"},
		{"ascii", "a\x80", "a?"},
		{"gbk", "\xb2\xd6\xb2", "仓?"},
		{"gbk", "\xb2'", "?'"}, // a lone lead byte must not swallow a quote
		{"ujis", "\x8e\xa0\x8f\xa1", "????"},
		{"gb18030", "\x81\x30\x81", "?0?"},
		{"ucs2", "\xd8\x3d\xde\x00\x00", "\uFFFD\uFFFD?"},
		{"utf16", "\xd8\x3d\x00a", "\uFFFDa"},
		{"utf32", "\x00\x00\x00uhex1\xff\xff\xff\xff", "u??"},
		{"utf32", "\x00\x11\x00\x00\x00", "\uFFFD?"},
	} {
		if got, err := Decode(c.name, []byte(c.in)); got != c.want || err != nil {
			t.Errorf("Decode(%s, %q) = %q, %v; want %q", c.name, c.in, got, err, c.want)
		}
	}
}

func TestUnknownNameIsAnError(t *testing.T) {
	if _, err := Decode("ebcdic", nil); err == nil || !strings.Contains(err.Error(), `"ebcdic"`) {
		t.Errorf("got %v", err)
	}
}

func FuzzAppend(f *testing.F) {
	names := append(slices.Sorted(maps.Keys(legacySets)), "ucs2", "utf16", "utf16le", "utf32")
	for i := range names {
		f.Add(uint8(i), []byte("[plain] ASCII text"))
		f.Add(uint8(i), []byte("12345678\x8f\xb0\xa1\x81\x30\x81\x30\xd8\x3d\xde\x00"))
	}
	f.Fuzz(func(t *testing.T, n uint8, b []byte) {
		name := names[int(n)%len(names)]
		c, err := Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		out := c.Append(nil, b)
		if !utf8.Valid(out) || len(out) > 3*len(b) || c.Verbatim(b) && !bytes.Equal(out, b) {
			t.Fatalf("%s: %x gave %x; verbatim: %v", name, b, out, c.Verbatim(b))
		}
	})
}

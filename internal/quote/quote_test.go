package quote

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestJSON(t *testing.T) {
	for in, want := range map[string]string{
		"":                   `""`,
		"\b\f\n\r\t\x00\x1f": `"\b\f\n\r\t\u0000\u001f"`,
		`"\/<&>`:             `"\"\\/<&>"`,
		"\x7f\u2028é中🐋":      "\"\x7f\u2028é中🐋\"",
		"a\xffb\xe4\xb8":     "\"a\uFFFDb\uFFFD\uFFFD\"",
		"\xed\xa0\x80!":      "\"\uFFFD!\"",
	} {
		if got := JSON([]byte("x"), []byte(in)); string(got) != "x"+want {
			t.Errorf("JSON(%q) = %s, want x%s", in, got, want)
		}
	}
}

// The test of eight bytes at once must see any byte in any place.
func TestEveryByteInEveryPlace(t *testing.T) {
	for c := range 256 {
		for i := range 19 {
			s := bytes.Repeat([]byte{' '}, 19)
			s[i] = byte(c)
			readsBack(t, s)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("twelve bytes \"中文\"\n\xed\xa0\x80"))
	f.Fuzz(readsBack)
}

func readsBack(t *testing.T, s []byte) {
	out := JSON(nil, s)
	var back string
	if err := json.Unmarshal(out, &back); err != nil || !utf8.Valid(out) {
		t.Fatalf("%q gave %q: %v", s, out, err)
	}
	// Whatever was valid survives, in order.
	kept := func(s string) string { return strings.ReplaceAll(strings.ToValidUTF8(s, ""), "\uFFFD", "") }
	if utf8.Valid(s) && back != string(s) || kept(back) != kept(string(s)) {
		t.Fatalf("%q reads back as %q", s, back)
	}
}

func BenchmarkJSON(b *testing.B) {
	for _, c := range []struct{ name, text string }{{"ascii", "plain words, "}, {"chinese", "浙江省杭州市"}, {"escapes", "a \"line\"\n"}} {
		b.Run(c.name, func(b *testing.B) {
			s := bytes.Repeat([]byte(c.text), 50)
			b.SetBytes(int64(len(s)))
			var out []byte
			for b.Loop() {
				out = JSON(out[:0], s)
			}
		})
	}
}

package quote_test

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/binlogd/binlogd/internal/quote"
)

func TestPartsQuoteAsTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s []byte
		parts := rapid.SampledFrom([]string{"a", `"`, "é", "表", "🐋", "\xed\xa0\x80", "\x80", "\xf0\x9f"})
		for _, part := range rapid.SliceOfN(parts, 4, 12).Draw(t, "parts") {
			s = append(s, part...)
		}
		for n := 4; n <= len(s); n++ {
			at := quote.Boundary(s, n)
			got := quote.Contents(quote.Contents(nil, s[:at]), s[at:])
			want := quote.Contents(nil, s)
			if at == 0 || at > n || !bytes.Equal(got, want) {
				t.Fatalf("cut at %d for %d, %q gives %q, want %q", at, n, s, got, want)
			}
		}
	})
}

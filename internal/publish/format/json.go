package format

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/binlogd/binlogd/internal/quote"
)

// appendString appends prefix as it is, and then s as a JSON string.
func appendString(dst []byte, prefix, s string) []byte {
	return quote.JSON(append(dst, prefix...), []byte(s))
}

func appendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}

// appendVector appends the bytes of a VECTOR as an array. It fails if number does.
func appendVector(dst, b []byte, number func(dst []byte, f float64, bits int) ([]byte, bool)) (out []byte, ok bool) {
	start := len(dst)
	for ; len(b) >= 4; b = b[4:] {
		f := math.Float32frombits(binary.LittleEndian.Uint32(b))
		dst, ok = number(append(dst, ','), float64(f), 32)
		if !ok {
			return dst, false
		}
	}
	return enclose(dst, start, '[', ']'), true
}

// closeWithObject ends a pointer with the member that names its object. Consumers find that in the same place in every format.
func closeWithObject(dst []byte, p Pointer) []byte {
	dst = appendString(dst, `,"object":{"bucket":`, p.Bucket)
	return append(appendString(dst, `,"name":`, p.Name), "}}"...)
}

// enclose finishes a list whose items were appended from start on, each after a
// comma. The first comma becomes the opening bracket.
func enclose(dst []byte, start int, opening, closing byte) []byte {
	if len(dst) == start {
		return append(dst, opening, closing)
	}
	dst[start] = opening
	return append(dst, closing)
}

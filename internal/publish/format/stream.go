package format

import (
	"encoding/base64"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/quote"
)

// Drain is offered an unfinished event now and then. It returns the buffer to go on
// with: the same, or an empty one if it has taken the contents elsewhere.
type Drain func([]byte) []byte

// Keep is the Drain that takes nothing.
func Keep(b []byte) []byte { return b }

// pieceSize is how much of a value is written between two calls of a Drain. base64 needs a multiple of three.
const pieceSize = 48 << 10

// valueStreamer writes a value of column i in some format, and offers the event
// to drain if the value is long. It fails only for a number that is not finite.
type valueStreamer func(t *Table, dst []byte, i int, v *row.Value, drain Drain) (out []byte, ok bool)

// streamObject writes an object of up to n members. pick gives the column and the value for each place in it.
func (t *Table) streamObject(dst []byte, n int, pick func(int) (int, *row.Value), value valueStreamer, drain Drain) ([]byte, error) {
	dst = append(dst, '{')
	skip := len(",") // before the first member
	for place := range n {
		i, v := pick(place)
		if v.Kind == row.Absent {
			continue
		}
		var ok bool
		dst, ok = value(t, append(dst, t.columns[i].member[skip:]...), i, v, drain)
		if !ok {
			return nil, t.notFinite(i)
		}
		dst = drain(dst)
		skip = 0
	}
	return append(dst, '}'), nil
}

func (t *Table) streamImage(dst []byte, values []row.Value, value valueStreamer, drain Drain) ([]byte, error) {
	return t.streamObject(dst, len(values), func(i int) (int, *row.Value) { return i, &values[i] }, value, drain)
}

func (t *Table) streamKey(dst []byte, before, after []row.Value, drain Drain) ([]byte, error) {
	key := t.table.Key
	pick := func(n int) (int, *row.Value) { return key[n], keyValue(key[n], before, after) }
	return t.streamObject(dst, len(key), pick, streamValue, drain)
}

// streamText writes text or a document, as a JSON string if quoted.
func streamText(dst []byte, v *row.Value, quoted bool, drain Drain) []byte {
	if !quoted {
		v.Pieces(func(text []byte) {
			for piece := range slices.Chunk(text, pieceSize) {
				dst = drain(append(dst, piece...))
			}
		})
		return dst
	}
	dst = append(dst, '"')
	v.Pieces(func(text []byte) {
		for len(text) > 0 {
			n := quote.Boundary(text, pieceSize)
			dst = drain(quote.Contents(dst, text[:n]))
			text = text[n:]
		}
	})
	return append(dst, '"')
}

func streamBase64(dst, b []byte, drain Drain) []byte {
	dst = append(dst, '"')
	for piece := range slices.Chunk(b, pieceSize) {
		dst = drain(base64.StdEncoding.AppendEncode(dst, piece))
	}
	return append(dst, '"')
}

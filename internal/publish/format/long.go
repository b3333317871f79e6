package format

import (
	"encoding/base64"
	"slices"
	"strconv"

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

// StreamRow is AppendRow for a row whose event may be too large for memory. It returns
// what drain has not taken, which holds at least the last byte and so suits MarkCommit.
func (t *Table) StreamRow(dst []byte, m Meta, op row.Op, before, after []row.Value, drain Drain) ([]byte, error) {
	return t.appendRow(dst, m, op, before, after, drain)
}

// streamObject writes the columns that pick gives a value for, by their place in the object.
func (t *Table) streamObject(dst []byte, n int, pick func(int) (int, *row.Value), drain Drain) ([]byte, error) {
	dst = append(dst, '{')
	skip := len(",")
	for place := range n {
		i, v := pick(place)
		if v.Kind == row.Absent {
			continue
		}
		var ok bool
		if dst, ok = t.streamValue(append(dst, t.columns[i].member[skip:]...), i, v, drain); !ok {
			return nil, t.notFinite(i)
		}
		dst, skip = drain(dst), 0
	}
	return append(dst, '}'), nil
}

func (t *Table) streamImage(dst []byte, values []row.Value, drain Drain) ([]byte, error) {
	return t.streamObject(dst, len(values), func(i int) (int, *row.Value) { return i, &values[i] }, drain)
}

func (t *Table) streamKey(dst []byte, before, after []row.Value, drain Drain) ([]byte, error) {
	key := t.table.Key
	return t.streamObject(dst, len(key), func(n int) (int, *row.Value) { return key[n], keyValue(key[n], before, after) }, drain)
}

func (t *Table) streamValue(dst []byte, i int, v *row.Value, drain Drain) (out []byte, ok bool) {
	debezium := t.envelope != nil
	switch kind := v.Kind.Converted(); {
	case kind == row.Text, kind == row.JSON:
		return streamText(dst, v, debezium || kind == row.Text, drain), true
	case kind == row.Binary:
		return streamBase64(dst, v.Bytes, drain), true
	case kind == row.Geometry && debezium:
		return appendGeometry(dst, &t.table.Columns[i], v, drain)
	case kind == row.Geometry:
		return appendSpatial(dst, v, drain), true
	case debezium:
		return appendDebezium(dst, &t.table.Columns[i], v)
	}
	bare := t.columns[i]
	bare.member = nil
	return bare.append(dst, v)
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
			dst, text = drain(quote.Contents(dst, text[:n])), text[n:]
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

func appendSpatial(dst []byte, v *row.Value, drain Drain) []byte {
	dst = strconv.AppendUint(append(dst, `{"srid":`...), v.Num, 10)
	return append(streamBase64(append(dst, `,"wkb":`...), v.Bytes, drain), '}')
}

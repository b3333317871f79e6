package row

import (
	"crypto/sha256"

	"github.com/binlogd/binlogd/internal/mysql/charset"
)

const (
	// longValue is the size past which a value of a large event is not converted in memory.
	// A snapshot compares keys by their Bytes. That is safe, since it refuses any key that is nearly this long.
	longValue = 256 << 10
	// pieceSize is about how much of such a value is converted at a time.
	pieceSize = 32 << 10
)

func (r *Rows) isLong(raw []byte) bool { return len(raw) > longValue && r.size+r.inflated > largeEvent }

// Converted returns the kind that Pieces gives, which is k itself unless that is LongText or LongJSON.
func (k Kind) Converted() Kind {
	switch k {
	case LongText:
		return Text
	case LongJSON:
		return JSON
	default:
		return k
	}
}

// Pieces calls each with successive parts of the Bytes that v would have as its Converted kind.
// A part is valid until the next. Those of a LongText or LongJSON hold whole characters.
func (v *Value) Pieces(each func([]byte)) {
	switch v.Kind {
	case LongText:
		charset.ByID(uint8(v.Num)).Pieces(v.Bytes, pieceSize, each)
	case LongJSON:
		printPieces(v.Bytes, each) // it was found valid when it was decoded
	default:
		each(v.Bytes)
	}
}

func printPieces(doc []byte, each func([]byte)) (valid bool) {
	p := printer{budget: len(doc), each: each}
	valid = p.value(rootOf(doc), 0)
	each(p.out)
	return valid
}

// convertsLike compares values by their text, which different bytes can share.
func (v *Value) convertsLike(w *Value) bool {
	return v.Kind.Converted() == w.Kind.Converted() && v.sum() == w.sum()
}

func (v *Value) sum() [sha256.Size]byte {
	sum := sha256.New()
	v.Pieces(func(piece []byte) { _, _ = sum.Write(piece) })
	return [sha256.Size]byte(sum.Sum(nil))
}

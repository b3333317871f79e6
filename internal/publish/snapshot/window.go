package snapshot

import (
	"bytes"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

// windowBytes bounds a window. Past it the chunk is read again, so a snapshot
// yields to a stream that is far behind on its table.
const windowBytes = 16 << 20

// window holds what the binlog did to a table's keys from before a SELECT until
// its rows are published. The SELECT saw each key at some moment in between.
type window struct {
	keys map[string]fate
	size int
}

type fate struct {
	kind fateKind
	// values are the columns that were set, for a patched key. The others are Absent.
	values []row.Value
	// arrived means that a patched row took the key meanwhile, so the SELECT may have missed it.
	arrived bool
}

type fateKind uint8

const (
	// untouched: the row is as it was read.
	untouched fateKind = iota
	// settled: the row is gone, or all of it was published. It needs no read.
	settled
	// patched: with values laid over it the row is right, whenever it was read.
	// Reading it again instead might never succeed for a row that changes all the time.
	patched
	// unknown: what was read may be another row that had this key.
	unknown
)

func (w *window) overflowed() bool { return w.size > windowBytes }

func (w *window) set(key string, f fate) {
	const entrySize = 64
	if w.size += entrySize + len(key); w.overflowed() {
		w.keys = nil
		return
	}
	w.put(key, f)
}

func (w *window) put(key string, f fate) {
	if w.keys == nil {
		w.keys = map[string]fate{}
	}
	w.keys[key] = f
}

func (w *window) remove(key string) { w.set(key, fate{kind: settled}) }

// write notes the new image of a key. arrived means that another row, or none, had the key before.
func (w *window) write(key string, image []row.Value, arrived, published bool) {
	whole, earlier := isWhole(image), w.keys[key]
	switch {
	case whole && published:
		w.set(key, fate{kind: settled})
	case whole:
		w.patch(key, fate{arrived: arrived || earlier.arrived || earlier.kind == unknown}, image)
	case arrived, earlier.kind == settled && !published:
		w.set(key, fate{kind: unknown})
	case earlier.kind == untouched, earlier.kind == patched:
		w.patch(key, earlier, image)
	}
}

func (w *window) patch(key string, earlier fate, image []row.Value) {
	values := earlier.values
	if len(values) != len(image) {
		values, w.size = make([]row.Value, len(image)), w.size+valueSize*len(image)
	}
	for i, v := range image {
		if v.Kind != row.Absent {
			v.Bytes, w.size = bytes.Clone(v.Bytes), w.size+len(v.Bytes)
			values[i] = v
		}
	}
	w.set(key, fate{kind: patched, values: values, arrived: earlier.arrived})
}

func (f fate) apply(values []row.Value) {
	for i, v := range f.values {
		if v.Kind != row.Absent {
			values[i] = v
		}
	}
}

func isWhole(image []row.Value) bool {
	return !slices.ContainsFunc(image, func(v row.Value) bool { return v.Kind == row.Absent })
}

package snapshot

import (
	"bytes"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/scan"
)

// windowBytes bounds a window. Past it the chunk is read again, so a snapshot
// yields to a stream that is far behind on its table.
const windowBytes = 16 << 20

// window holds what the binlog did to a table's keys from before a SELECT until
// its rows are published. The SELECT saw each key at some moment in between.
type window struct {
	keys map[string]entry
	// cascades holds what foreign keys have changed.
	cascades []cascaded
	size     int
}

// cascaded names rows by their values in some columns.
type cascaded struct {
	columns []int
	tokens  map[string]bool
}

// cascade notes that the rows with some values were changed without events.
func (w *window) cascade(columns []int, values []row.Value) {
	const entrySize = 64
	token := string(scan.NewTokens(nil).Of(values))
	w.size += entrySize + len(token)
	if w.overflowed() {
		return
	}
	i := slices.IndexFunc(w.cascades, func(c cascaded) bool { return slices.Equal(c.columns, columns) })
	if i < 0 {
		i = len(w.cascades)
		w.cascades = append(w.cascades, cascaded{columns: columns, tokens: map[string]bool{}})
	}
	w.cascades[i].tokens[token] = true
}

// cascadedInto reports whether a chunk has a row as it was before a cascade.
func (w *window) cascadedInto(c chunk) bool {
	tokens := scan.NewTokens(nil)
	var values []row.Value
	for _, cascade := range w.cascades {
		for i := range c.Len() {
			e := w.entryOf(c, i)
			if !e.publishable() {
				continue
			}
			image := e.apply(c.Row(i))
			values = values[:0]
			for _, column := range cascade.columns {
				values = append(values, image[column])
			}
			if cascade.tokens[string(tokens.Of(values))] {
				return true
			}
		}
	}
	return false
}

// entry is what the binlog did to one key.
type entry struct {
	state keyState
	// values are the columns that were set, for a patched key. The others are Absent.
	values []row.Value
	// arrived means that a patched row took the key meanwhile, so the SELECT may have missed it.
	arrived bool
}

// keyState says what to do with the row that the SELECT found under a key.
type keyState uint8

const (
	// An untouched row is published as it was read.
	untouched keyState = iota
	// A superseded row is skipped, because it is gone or all of it has been published.
	superseded
	// A patched row is right with the entry's values laid over it, whenever it was read.
	// Reading it again instead might never succeed for a row that changes all the time.
	patched
	// An unknown row must be read again, because what was read may be another row that had this key.
	unknown
)

func (w *window) overflowed() bool { return w.size > windowBytes }

// set stores an entry and counts its size. A window that overflows lets go of its entries.
func (w *window) set(key string, e entry) {
	const entrySize = 64
	w.size += entrySize + len(key)
	if w.overflowed() {
		w.keys = nil
		return
	}
	w.put(key, e)
}

// put stores an entry without counting it.
func (w *window) put(key string, e entry) {
	if w.keys == nil {
		w.keys = map[string]entry{}
	}
	w.keys[key] = e
}

// remove notes that a key's row was deleted, or moved to another key.
func (w *window) remove(key string) { w.set(key, entry{state: superseded}) }

// write notes the new image of a key. arrived means that another row, or none, had the key before.
func (w *window) write(key string, image []row.Value, arrived, published bool) {
	whole := isWhole(image)
	earlier := w.keys[key]
	switch {
	case whole && published:
		w.set(key, entry{state: superseded})
	case whole:
		w.patch(key, entry{arrived: arrived || earlier.arrived || earlier.state == unknown}, image)
	case arrived, earlier.state == superseded && !published:
		w.set(key, entry{state: unknown})
	case earlier.publishable():
		w.patch(key, earlier, image)
	}
}

func (w *window) patch(key string, earlier entry, image []row.Value) {
	values := earlier.values
	if len(values) != len(image) {
		values = make([]row.Value, len(image))
		w.size += row.ValueSize * len(image)
	}
	for i, v := range image {
		if v.Kind != row.Absent {
			v.Bytes = bytes.Clone(v.Bytes)
			w.size += len(v.Bytes)
			values[i] = v
		}
	}
	w.set(key, entry{state: patched, values: values, arrived: earlier.arrived})
}

// entryOf returns the entry for row i of a chunk. Most windows are empty, and then no token is computed.
func (w *window) entryOf(c chunk, i int) entry {
	if len(w.keys) == 0 {
		return entry{}
	}
	return w.keys[string(c.Key(i))]
}

// unknownKeys lists the keys of a chunk that must be read again.
func (w *window) unknownKeys(c chunk) []string {
	var keys []string
	for i := range c.Len() {
		if w.entryOf(c, i).state == unknown {
			keys = append(keys, string(c.Key(i)))
		}
	}
	return keys
}

// publishable reports whether the row that was read is right once e is applied to it.
func (e entry) publishable() bool { return e.state == untouched || e.state == patched }

// apply lays e's values over a row in place, and returns the row.
func (e entry) apply(values []row.Value) []row.Value {
	for i, v := range e.values {
		if v.Kind != row.Absent {
			values[i] = v
		}
	}
	return values
}

// isWhole reports whether an image has every column, as one does under binlog_row_image = FULL.
func isWhole(image []row.Value) bool {
	return !slices.ContainsFunc(image, func(v row.Value) bool { return v.Kind == row.Absent })
}

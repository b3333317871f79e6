package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

const primaryName = "PRIMARY"

// setIndexes works out the new table's indexes, their order and its key.
func (ed *editor) setIndexes() error {
	if err := ed.checkIndexNames(); err != nil {
		return err
	}
	kept := ed.keptIndexes()
	added := ed.addedIndexes()
	t := ed.new
	t.Indexes = slices.Concat(kept, added)
	for i := range t.Indexes {
		if err := ed.settleIndex(&t.Indexes[i]); err != nil {
			return err
		}
		t.Indexes[i].rank = ed.rank(t.Indexes[i]) // now, before a later primary key makes its columns NOT NULL
	}
	t.dropRedundantIndexes(len(kept))
	if err := t.nameIndexes(); err != nil {
		return err
	}
	if ed.sortsIndexes(len(added) > 0) {
		slices.SortStableFunc(t.Indexes, func(a, b Index) int { return cmp.Compare(a.rank, b.rank) })
	}
	for i := range t.Indexes {
		t.Indexes[i].rank = 0
	}
	t.Key = t.chooseKey(ed.session.Server)
	return ed.checkGuessedNames()
}

// checkGuessedNames fails if the table's key could depend on a guessed name. Under a primary key it does not.
func (ed *editor) checkGuessedNames() error {
	namesIndex := len(ed.droppedIndexes)+len(ed.renamedIndexes)+len(ed.droppedConstraints) > 0 ||
		slices.ContainsFunc(ed.indexes, func(x indexSpec) bool { return x.conditional })
	hadPrimary := ed.old.index(primaryName) >= 0
	if ed.old.GuessedName != "" && ed.new.index(primaryName) < 0 && (namesIndex || hadPrimary) {
		return fmt.Errorf("its key depends on whether the server had made the index %s", ed.old.GuessedName)
	}
	return nil
}

// checkIndexNames fails if the statement names an index that the definition lacks, and that could be one of its unique keys.
func (ed *editor) checkIndexNames() error {
	if !slices.ContainsFunc(ed.old.Indexes, func(x Index) bool { return x.Kind == Unique }) {
		return nil
	}
	for _, r := range slices.Concat(ed.droppedIndexes, ed.renamedIndexes) {
		// A definition from the catalogue can be later than a rename, which Touches does not report.
		if !r.conditional && ed.old.index(r.name) < 0 && ed.old.index(r.to) < 0 {
			return fmt.Errorf("the statement names an index %s, which its definition lacks", r.name)
		}
	}
	return nil
}

// keptIndexes returns the old indexes that remain, without the columns that are dropped.
func (ed *editor) keptIndexes() []Index {
	var kept []Index
	for _, x := range ed.old.Indexes {
		isNamed := func(name string) bool { return sameName(name, x.Name) }
		// MariaDB's DROP CONSTRAINT prefers a foreign key to a unique key of the same name.
		foreign := ed.session.MariaDB && slices.ContainsFunc(ed.old.ForeignKeys, func(k ForeignKey) bool { return isNamed(k.Name) })
		asConstraint := slices.ContainsFunc(ed.droppedConstraints, isNamed) && !foreign
		if find(ed.droppedIndexes, x.Name) >= 0 || x.isUnique() && asConstraint {
			continue
		}
		if n := find(ed.renamedIndexes, x.Name); n >= 0 {
			x.Name = ed.renamedIndexes[n].to
			x.Implicit, x.MaybeImplicit, x.Listed = false, false, false // the server now takes it to be the user's
		}
		parts := x.Parts
		x.Parts = nil
		for _, part := range parts {
			if part, ok := ed.keptPart(part); ok {
				x.Parts = append(x.Parts, part)
			}
		}
		x.Hash = false // MariaDB forgets USING HASH, and keeps a hash only where it needs one
		if len(x.Parts) > 0 {
			kept = append(kept, x)
		}
	}
	return kept
}

// keptPart returns what becomes of a part of an old index, or false if it is dropped. The server takes the first column that
// had the part's name or is added under it. An added one is indexed for as many characters as the old one was.
func (ed *editor) keptPart(part Part) (Part, bool) {
	at := ed.old.column(part.Column)
	if at < 0 { // an expression
		return part, true
	}
	kept, namesake := ed.new.column(ed.newName(part.Column)), ed.new.column(part.Column)
	added := namesake >= 0 && !slices.Contains(ed.newNames, ed.new.Columns[namesake].Name)
	old := &ed.old.Columns[at]
	bytes, width := old.keyBytes(part.Prefix), maxCharBytes(old.Charset)
	if added && (kept < 0 || namesake < kept) {
		part.Prefix = bytes / width
		return part, true
	}
	// MySQL takes an ENUM or SET for a string, and so the size of its value for a prefix.
	if old.hasLabels() && !ed.session.MariaDB && int64(bytes) != old.displayWidth()*int64(width) {
		part.Prefix = bytes / width
	}
	part.Column = ed.newName(part.Column)
	return part, kept >= 0
}

// addedIndexes returns the edit's indexes, but for those that IF NOT EXISTS makes the server ignore.
func (ed *editor) addedIndexes() []Index {
	var added []Index
	for _, spec := range ed.indexes {
		if spec.Implicit && ed.shown && ed.ordered {
			continue // the catalogue lists every index, and a foreign key can have lost its own
		}
		x := spec.Index
		x.Parts = slices.Clone(x.Parts)
		if x.Kind == Primary {
			x.Name = primaryName
		}
		name := cmp.Or(x.Name, x.Parts[0].Column)
		exists := ed.old.index(name) >= 0 || slices.ContainsFunc(added, func(y Index) bool {
			return y.Kind == x.Kind && sameName(cmp.Or(y.Name, y.Parts[0].Column), name)
		})
		if !spec.conditional || !exists {
			added = append(added, x)
		}
	}
	return added
}

// settleIndex fits an index to the new table's columns, and those to the index.
func (ed *editor) settleIndex(x *Index) error {
	t := ed.new
	for i := range x.Parts {
		part := &x.Parts[i]
		if part.Column == "" {
			continue
		}
		at := t.column(part.Column)
		if at < 0 {
			return missingColumn(part.Column)
		}
		c := &t.Columns[at]
		part.Column = c.Name
		if whole := c.isShortString() && part.Prefix >= c.Length; whole || !c.isShortString() && !c.isText() && !c.isSpatial() {
			part.Prefix = 0
		}
		c.NotNull = c.NotNull || x.Kind == Primary
	}
	if x.WithoutOverlaps && t.Period.Name == "" {
		return errors.New("the statement names a period, which its definition lacks")
	}
	// MariaDB ends every unique key with the row's end, and shows that if the column is declared.
	if end, last := t.generated(RowEnd), len(x.Parts)-1; x.isUnique() && end >= 0 && last > 0 && x.Parts[last].Column == t.Columns[end].Name {
		x.Parts = x.Parts[:last]
	}
	x.Hash = ed.session.MariaDB && x.Kind == Unique && t.Engine != "memory" && t.Engine != "heap" && (x.Hash || t.needsHash(*x))
	t.prefixSpatialParts(x)
	return nil
}

// The lengths in a key of a POINT, and of any other spatial type if the key names none.
const pointBytes, spatialBytes = 25, 8

// prefixSpatialParts gives a spatial column in an ordinary index the length that the server does. With it, MariaDB needs no hash next time.
func (t *Table) prefixSpatialParts(x *Index) {
	for i, part := range x.Parts {
		switch at := t.column(part.Column); {
		case at < 0 || x.Kind == Spatial:
		case t.Columns[at].Type == "point":
			x.Parts[i].Prefix = pointBytes
		case t.Columns[at].isSpatial() && part.Prefix == 0:
			x.Parts[i].Prefix = spatialBytes
		}
	}
}

// needsHash reports whether a unique key is too long for its engine.
func (t *Table) needsHash(x Index) bool {
	longest := 3072
	if t.Engine == "myisam" {
		longest = 1000
	}
	size := 0
	for _, part := range t.allParts(x) {
		at := t.column(part.Column)
		if at < 0 {
			size += hiddenTimeBytes
			continue
		}
		c := &t.Columns[at]
		if part.Prefix == 0 && (c.isText() || c.isSpatial() && c.Type != "point") {
			return true
		}
		size += c.keyBytes(part.Prefix)
	}
	return size > longest
}

// hiddenTimeBytes is the size of a TIMESTAMP(6).
const hiddenTimeBytes = 7

// keyBytes returns the room that a column takes in a key.
func (c *Column) keyBytes(prefix int) int {
	digits := func(n int) int { return n/9*4 + (n%9+1)/2 }
	switch {
	case c.isShortString(), c.isText(), c.isSpatial():
		return cmp.Or(prefix, c.Length) * maxCharBytes(c.Charset)
	case c.hasLabels():
		return c.labelBytes()
	case c.Type == "decimal":
		return digits(c.Length-c.Scale) + digits(c.Scale)
	case c.Type == "bit":
		return (c.Length + 7) / 8
	}
	return columnTypes[c.Type].size + (c.Scale+1)/2
}

// dropRedundantIndexes drops each index of a foreign key that begins another index. The first kept are the old table's.
func (t *Table) dropRedundantIndexes(kept int) {
	begins := func(short, long Index) bool {
		return len(short.Parts) <= len(long.Parts) && slices.Equal(short.Parts, long.Parts[:len(short.Parts)]) &&
			(long.Kind == "" || long.isUnique() && !long.Hash)
	}
	redundant := make([]bool, len(t.Indexes))
	for i, x := range t.Indexes {
		for j, earlier := range t.Indexes[:i] {
			switch {
			case redundant[i], redundant[j]:
			case earlier.Implicit && begins(earlier, x):
				redundant[j] = true
			case x.Implicit && begins(x, earlier):
				redundant[i] = true
			case earlier.Listed && i >= kept && begins(earlier, x):
				if x.Kind == Unique && x.Name == "" {
					t.GuessedName = earlier.Name
				}
				redundant[j] = earlier.MaybeImplicit
			}
		}
	}
	all := t.Indexes
	t.Indexes = nil
	for i, x := range all {
		if !redundant[i] {
			t.Indexes = append(t.Indexes, x)
		}
	}
}

// nameIndexes gives each index without a name that of its first column, with a number if that is taken.
func (t *Table) nameIndexes() error {
	all := t.Indexes
	t.Indexes = nil
	for _, x := range all {
		if x.Name == "" {
			base := x.Parts[0].Column
			if slices.ContainsFunc(x.Parts, func(part Part) bool { return part.Column == "" }) {
				base = "functional_index"
			}
			x.Name = base
			for n := 2; t.index(x.Name) >= 0 || sameName(x.Name, primaryName); n++ {
				x.Name = base + "_" + strconv.Itoa(n)
			}
		}
		// A definition from the catalogue can have a plain index before the statement that adds it, which Touches does not report.
		if at := t.index(x.Name); at >= 0 {
			if t.Indexes[at].isUnique() {
				return fmt.Errorf("the statement adds an index %s, which its definition has already", x.Name)
			}
			t.Indexes = slices.Delete(t.Indexes, at, at+1)
		}
		t.Indexes = append(t.Indexes, x)
	}
	return nil
}

// sortsIndexes reports whether the server sorts the indexes. MariaDB does so in an ALTER only if that adds one or spoils the key.
func (ed *editor) sortsIndexes(adds bool) bool {
	if ed.ordered && ed.new.index(primaryName) <= 0 {
		return false
	}
	adds = adds && (ed.listsIndex || slices.ContainsFunc(ed.indexes, func(x indexSpec) bool { return !x.references }))
	if !ed.session.MariaDB || adds || ed.copies || len(ed.old.Columns) == 0 {
		return true
	}
	if len(ed.old.Key) == 0 || find(ed.droppedIndexes, ed.old.Indexes[0].Name) >= 0 {
		return false
	}
	return slices.ContainsFunc(ed.old.Indexes[0].Parts, func(part Part) bool {
		part, _ = ed.keptPart(part)
		at := ed.new.column(part.Column)
		return at < 0 || !ed.new.Columns[at].NotNull
	})
}

// rank gives an index its place in the server's order.
func (ed *editor) rank(x Index) int {
	const unique, virtual, partial, nullable, hashed, plain, fulltext = 1, 1, 2, 4, 9, 10, 11
	switch {
	case x.Kind == Primary:
		return 0
	case x.Kind == Fulltext:
		return fulltext
	case x.Kind != Unique:
		return plain
	case x.Hash:
		return hashed
	}
	t, flags := ed.new, 0
	for _, part := range x.Parts {
		at := t.column(part.Column)
		if at < 0 || !t.Columns[at].NotNull {
			flags |= nullable
		}
		if at >= 0 && ed.isPartial(&t.Columns[at], part.Prefix) {
			flags |= partial
		}
		if !ed.session.MariaDB && (at < 0 || t.Columns[at].Generated == Virtual) {
			flags |= virtual
		}
	}
	return unique + flags
}

// isPartial reports whether the server sorts a key as one on a part of a column.
// MySQL 5.7 measures a TEXT that the statement defines by the length that it is given there.
func (ed *editor) isPartial(c *Column, prefix int) bool {
	n := slices.IndexFunc(ed.columns, func(spec columnSpec) bool { return spec.Name == c.Name })
	if ed.session.is57() && c.isText() && n >= 0 {
		return prefix != ed.columns[n].textLength
	}
	if ed.session.MariaDB && c.isSpatial() {
		return prefix != spatialBytes
	}
	return !c.fillsKey(prefix, ed.session.Server)
}

// fillsKey reports whether the server takes a prefix to be all of a column.
func (c *Column) fillsKey(prefix int, s Server) bool {
	return prefix == 0 || c.isText() && int64(c.keyBytes(prefix)) == c.textCapacity() || c.Type == "point" && s.is57()
}

// chooseKey returns the columns of the primary key, or else of the unique key that the server uses as such.
// MySQL takes the first that can serve, and MariaDB considers only the first index.
func (t *Table) chooseKey(s Server) []string {
	at := slices.IndexFunc(t.Indexes, func(x Index) bool { return t.canBeKey(x, s) })
	if at < 0 || s.MariaDB && at > 0 {
		return nil
	}
	var key []string
	for _, part := range t.allParts(t.Indexes[at]) {
		if !slices.Contains(key, part.Column) {
			key = append(key, part.Column)
		}
	}
	return key
}

func (t *Table) canBeKey(x Index, s Server) bool {
	if x.Kind != Unique || x.Hash {
		return x.Kind == Primary
	}
	return !slices.ContainsFunc(x.Parts, func(part Part) bool {
		at := t.column(part.Column)
		if at < 0 {
			return true
		}
		c := &t.Columns[at]
		return !c.NotNull || !c.fillsKey(part.Prefix, s) || c.Generated == Virtual
	})
}

// allParts returns the parts of a unique key with those that MariaDB adds for system time and for a period.
func (t *Table) allParts(x Index) []Part {
	parts := slices.Clone(x.Parts)
	if t.Versioned {
		end := hiddenRowEnd
		if at := t.generated(RowEnd); at >= 0 {
			end = t.Columns[at].Name
		}
		start := t.generated(RowStart)
		if start < 0 || !slices.Contains(parts, Part{Column: t.Columns[start].Name}) {
			parts = append(parts, Part{Column: end})
		}
	}
	if x.WithoutOverlaps {
		parts = append(parts, Part{Column: t.Period.End}, Part{Column: t.Period.Start})
	}
	return parts
}

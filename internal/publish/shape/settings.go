package shape

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Settings returns the rules as a record keeps them.
func (r *Rules) Settings() record.Settings {
	texts := func(patterns []filter.Member) (all []string) {
		for _, p := range patterns {
			all = append(all, p.String())
		}
		slices.Sort(all)
		return all
	}
	s := record.Settings{
		Omit: texts(r.Omit), Mask: texts(r.Mask), Hash: texts(r.Hash), Reveal: texts(r.Reveal), OmitOps: texts(r.OmitOps), Native: r.native,
	}
	s.Include, s.Exclude = r.selected.Patterns()
	if r.HidesAny() {
		s.MaskText = r.MaskText
	}
	if len(r.Hash) > 0 {
		s.HashKey = KeyDigest(r.HashKey)
	}
	return s
}

// KeyDigest is what a record keeps of the hash key.
func KeyDigest(key []byte) string { return fmt.Sprintf("%.4x", hmac.New(sha256.New, key).Sum(nil)) }

// Comparison tells what a change of the settings has done to each table.
type Comparison struct {
	old, new *Rules
	// These are set if the same action gives other values.
	maskDiffers, hashDiffers bool
}

// Since compares r with the rules of an earlier run.
func (r *Rules) Since(old record.Settings) Comparison {
	now := r.Settings()
	return Comparison{
		old: NewRules(Recorded(old), r.links), new: r, maskDiffers: old.MaskText != now.MaskText, hashDiffers: old.HashKey != now.HashKey,
	}
}

// Recorded returns the patterns that a record keeps as the settings that they came from.
func Recorded(old record.Settings) config.Config {
	// What binlogd has written parses. Anything else is left out, which can only cause more notices.
	members := func(texts []string) (all []filter.Member) {
		for _, text := range texts {
			if m, err := filter.ParseMember(text); err == nil {
				all = append(all, m)
			}
		}
		return all
	}
	var c config.Config
	c.Tables, _ = filter.New(old.Include, old.Exclude)
	c.Shape = config.Shape{
		Omit: members(old.Omit), Mask: members(old.Mask), Hash: members(old.Hash), Reveal: members(old.Reveal), OmitOps: members(old.OmitOps),
	}
	c.NATS.MariaDBNativeTypes = old.Native
	return c
}

// WasSelected reports whether a table was selected before. fold is as for Omits.
func (c Comparison) WasSelected(name schema.Name, fold bool) bool {
	selected := c.old.selected
	if fold {
		selected = selected.Fold()
	}
	return selected.Match(name.DB, name.Name)
}

// Reshaped reports whether a table's rows are published otherwise now, or other operations are omitted. Its definition may be nil.
func (c Comparison) Reshaped(name schema.Name, t *schema.Table, fold bool) bool {
	for op := range row.DDL + 1 {
		if op != row.Read && c.old.Omits(name.DB, name.Name, op, fold) != c.new.Omits(name.DB, name.Name, op, fold) {
			return true
		}
	}
	table := columnOf(name, "")
	var columns []string
	if t == nil {
		columns = c.namedColumns(table)
	} else {
		for _, column := range t.Columns {
			if column.Native() != 0 && c.old.native != c.new.native {
				return true
			}
			columns = append(columns, column.Name)
		}
	}
	return t == nil && c.old.native != c.new.native || slices.ContainsFunc(columns, func(name string) bool {
		was, is := c.old.actionFor(withName(table, name)), c.new.actionFor(withName(table, name))
		return was != is || is == mask && c.maskDiffers || is == keyedHash && c.hashDiffers
	})
}

// namedColumns returns a name for each pattern and link that can bear on a table.
func (c Comparison) namedColumns(table record.Column) []string {
	var names []string
	for _, p := range slices.Concat(c.old.hiding, c.old.Reveal, c.new.hiding, c.new.Reveal) {
		_, _, name := p.Names()
		names = append(names, name)
	}
	for _, l := range c.new.byTable[keyOf(table)] {
		names = append(names, l.Name)
	}
	return names
}

// Matchable reports whether consumers can find a child's rows by a value of its parent's column, and may see that value.
func (r *Rules) Matchable(child, parent record.Column) bool {
	a := r.actionFor(child)
	return a <= keyedHash && r.actionFor(parent) <= a
}

package definitions

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// DDL can be kept out of the binlog. It then shows only in that the server opens the table again, and logs it under another id.
// A flush or a full cache does the same, so a new id is only a reason to ask the catalogue.

// check is the last comparison of a table with the catalogue.
type check struct {
	// opening is the one under which the table had rows then.
	opening binlog.Opening
	// round is that of the comparison, or zero if it holds for that opening alone.
	round int
}

// round is a stretch of the binlog that was logged before some comparisons, which therefore hold for all of it.
// So a backlog costs one query for each table, however often its id changes.
type round struct {
	end    gtid.Set
	number int
	// all means that every table was compared, unless it has a check of its own.
	all bool
}

// Define returns the definition of the rows that transaction g has under a table map.
func (t *Tracker) Define(g gtid.GTID, m *row.TableMap, opening binlog.Opening) (row.Definition, error) {
	t.inUse = true
	if err := t.prepare(g); err != nil {
		return row.Definition{}, err
	}
	name := t.state.Key(schema.Name{DB: m.DB, Name: m.Name})
	held := t.held(name)
	if held.Table == nil {
		return t.lookUp(g, m, opening, cmp.Or(held.Unknown, "binlogd has seen neither its CREATE TABLE nor the table in the catalogue"))
	}
	def, misfit := held.Table.Definition(m)
	if misfit != nil {
		if t.supplied[name] {
			return t.lookUp(g, m, opening, fmt.Sprintf("its rows do not fit the definition that was supplied (%v)", misfit))
		}
		def, err := t.lookUp(g, m, opening, fmt.Sprintf("its rows do not fit the definition that binlogd has (%v), "+
			"as after DDL that was kept out of the binlog", misfit))
		if err == nil {
			t.reportUnlogged(name)
		}
		return def, err
	}
	if err := t.confirm(g, m, opening, held.Table); err != nil {
		return def, err
	}
	if confirmed := t.held(name); confirmed.Table != held.Table && !held.Table.Exact() {
		return confirmed.Table.Definition(m)
	}
	return def, nil
}

// held returns what is known of a table. An operator's definition outlasts a CREATE … SELECT that was not understood.
func (t *Tracker) held(name schema.Name) schema.Change {
	held, _ := t.state.Get(name)
	for _, f := range t.applied {
		if held.Table == nil && f.By != "" && t.state.Key(f.Change.Name) == name {
			t.adopt(f)
			t.changes = append(t.changes, f.Change)
			return f.Change
		}
	}
	return held
}

// lookUp takes a table's definition from the catalogue, if that can be proved to hold for transaction g. why says why it is needed.
func (t *Tracker) lookUp(g gtid.GTID, m *row.TableMap, opening binlog.Opening, why string) (row.Definition, error) {
	name := schema.Name{DB: m.DB, Name: m.Name}
	present, err := t.present(g, name)
	if err != nil {
		return row.Definition{}, err
	}
	if source.IsDenied(present) {
		return row.Definition{}, fault.Local(deniedError(name, why, present.Unknown))
	}
	if present.Unknown != "" {
		return row.Definition{}, unknownError(name, why, present.Unknown)
	}
	later, touched, err := t.touchedAfter(g, name)
	switch {
	case err != nil:
		return row.Definition{}, err
	case touched:
		return row.Definition{}, unknownError(name, why, "it has been changed since by "+later.String())
	case present.Table == nil:
		return row.Definition{}, unknownError(name, why, "it does not have the table")
	}
	def, misfit := present.Table.Definition(m)
	if misfit != nil {
		return def, unknownError(name, why, fmt.Sprintf("the rows do not fit what it has now (%v)", misfit))
	}
	t.foundForRows(present)
	t.checked[t.state.Key(name)] = check{opening: opening, round: t.round.number}
	return def, nil
}

// foundForRows is found in the middle of a transaction.
func (t *Tracker) foundForRows(c schema.Change) {
	t.found(c)
	if len(t.changes) > 0 {
		t.changes = append(t.changes, c) // the finding alone would come before this transaction's own DDL
	}
}

// completeLabels takes the labels that the server did not give at first. The account may have been granted SELECT since,
// or a row may use them now.
func (t *Tracker) completeLabels(g gtid.GTID, name schema.Name, held, present *schema.Table) error {
	completed := held.WithLabelsOf(present)
	if completed == held {
		return nil
	}
	_, touched, err := t.touchedAfter(g, name)
	if err == nil && !touched {
		t.foundForRows(schema.Change{Name: name, Table: completed})
	}
	return err
}

// confirm makes sure that no unlogged DDL has given the table another definition that fits the same table map.
func (t *Tracker) confirm(g gtid.GTID, m *row.TableMap, opening binlog.Opening, held *schema.Table) error {
	name := t.state.Key(schema.Name{DB: m.DB, Name: m.Name})
	last, wasChecked := t.checked[name]
	if !wasChecked && t.round.all {
		last.round = t.round.number
	}
	supplied := t.supplied[name]
	delete(t.supplied, name)
	if supplied || last.opening == opening || last.round == t.round.number && t.round.end.Contains(g) {
		t.checked[name] = check{opening: opening, round: last.round}
		return nil
	}

	present, err := t.present(g, schema.Name{DB: m.DB, Name: m.Name})
	if err != nil {
		return err
	}
	passed := check{opening: opening, round: t.round.number}
	if present.Table != nil && present.Table.ReadsLike(held) {
		err := t.completeLabels(g, name, held, present.Table)
		t.checked[name] = passed
		return err
	}
	_, touched, err := t.touchedAfter(g, name)
	switch {
	case err != nil:
		return err
	case touched || present.Dropped:
	case present.Table == nil:
		t.Report(fmt.Sprintf("rows of table %s were read without comparing its definition with the catalogue, "+
			"so DDL that was kept out of the binlog may have gone unnoticed: %s", quote(name), present.Unknown))
	default:
		if _, misfit := present.Table.Definition(m); misfit == nil {
			return ambiguousError(name)
		}
		passed.round = 0 // these rows are from before the change, and later ones will not be
	}
	t.checked[name] = passed
	return nil
}

// present reads a table's definition from the catalogue, in a round that includes transaction g.
func (t *Tracker) present(g gtid.GTID, name schema.Name) (schema.Change, error) {
	if !t.round.end.Contains(g) {
		end, err := t.catalogue.end(t.ctx)
		if err != nil {
			return schema.Change{}, err
		}
		t.round = round{end: end, number: t.round.number + 1}
	}
	return t.catalogue.read(t.ctx, name)
}

// touchedAfter finds a statement after transaction g that may change a table. Call it after reading the catalogue.
func (t *Tracker) touchedAfter(g gtid.GTID, name schema.Name) (loggedStatement, bool, error) {
	name = t.state.Key(name)
	through := t.read.Clone()
	through.Add(g)
	isTouched := func() bool {
		_, touched := t.catalogue.ahead.touches(name, through)
		return touched
	}
	if !isTouched() {
		if _, err := t.catalogue.lookAhead(t.ctx, through, isTouched); err != nil {
			return loggedStatement{}, false, err
		}
	}
	s, touched := t.catalogue.ahead.touches(name, through)
	return s, touched, nil
}

// The tracker compares so many tables with the catalogue, so often, while the source is idle.
const (
	sweepTables = 50
	sweepEvery  = 4 * time.Second
)

// Sweep looks for unlogged DDL while the source is idle. What it finds then is known to precede the table's next rows.
func (t *Tracker) Sweep() error {
	if t.Precaution && !t.inUse || time.Now().Before(t.nextSweep) {
		return nil
	}
	t.nextSweep = time.Now().Add(sweepEvery)
	if err := t.Load(); err != nil {
		return err
	}
	var changed []schema.Change
	for _, name := range t.nextToSweep() {
		held, _ := t.state.Get(name)
		present, err := t.catalogue.read(t.ctx, name)
		if err != nil {
			// A table that is locked for long must not stop the stream, and its next row is checked anyway.
			return fault.In(fault.NATS, context.Cause(t.ctx))
		}
		if present.Table != nil && (held.Table == nil || !present.Table.ReadsLike(held.Table)) {
			changed = append(changed, present)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if idle, err := t.catalogue.lookAhead(t.ctx, t.read, nil); err != nil || !idle {
		return err
	}
	for _, c := range changed {
		if held, _ := t.state.Get(c.Name); held.Table != nil {
			t.reportUnlogged(c.Name)
		}
		t.found(c)
	}
	return nil
}

// nextToSweep goes round the selected tables.
func (t *Tracker) nextToSweep() []schema.Name {
	if len(t.unswept) == 0 {
		selection := t.selection()
		for c := range t.state.All() {
			if c.Name.Name != "" && selection.Match(c.Name.DB, c.Name.Name) {
				t.unswept = append(t.unswept, c.Name)
			}
		}
	}
	names := t.unswept[:min(len(t.unswept), sweepTables)]
	t.unswept = t.unswept[len(names):]
	return names
}

func (t *Tracker) reportUnlogged(name schema.Name) {
	t.Report(fmt.Sprintf("table %s was changed by DDL that is not in the binlog, so consumers got no event for that; "+
		"its rows are now read under the catalogue's definition", quote(name)))
}

func unknownError(name schema.Name, why, obstacle string) error {
	return fmt.Errorf("the definition of table %s is unknown: %s. The catalogue does not give it: %s. %s",
		quote(name), why, obstacle, supplyRemedy(name))
}

// deniedError offers only the grant that ends denial, since nobody need write down what the catalogue has.
func deniedError(name schema.Name, why, denial string) error {
	return fmt.Errorf("the definition of table %s is unknown: %s, and %s; binlogd then goes on by itself", quote(name), why, denial)
}

func ambiguousError(name schema.Name) error {
	return fmt.Errorf("table %s was changed by DDL that is not in the binlog, and these rows fit both the old definition, "+
		"which `binlogd schema show` prints, and the one that the server has now. %s", quote(name), supplyRemedy(name))
}

func supplyRemedy(name schema.Name) string {
	argument := name.DB + "." + name.Name
	if strings.Count(argument, ".") > 1 || strings.ContainsFunc(argument, isNotPlain) {
		argument = "DB.TABLE"
	}
	return "Put the CREATE TABLE that these rows were written under in a file, and run `binlogd schema set " + argument + " --file FILE`"
}

// isNotPlain reports whether a shell could take r for more than a letter.
func isNotPlain(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-.", r)
}

func quote(name schema.Name) string { return fmt.Sprintf("%q", name.DB+"."+name.Name) }

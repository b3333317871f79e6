package definitions

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/cascade"
)

// entriesPerBase bounds what a successor must read besides a base.
const entriesPerBase = 1000

// Tracker holds the definitions at the place that a run has read up to. It is its reader's Definer, and is for one goroutine.
type Tracker struct {
	Options
	ctx       context.Context // the run's, since the binlog's reader has none to pass
	catalogue catalogue
	lineage   string

	// history is nil until it is first needed. It is then loaded from base, so a run that meets no DDL under full metadata reads nothing.
	*history
	base *located
	// read holds the transactions before the one in hand.
	read gtid.Set

	// changes is what the transaction in hand has done, and applied holds the findings that it began with.
	changes []schema.Change
	applied []finding
	unsaved []entry
	removed removed
	// hadStatement is set by a statement while any table is unproved.
	hadStatement bool

	// graph is nil until it is needed, and again after any change.
	graph    *cascade.Graph
	unproved map[schema.Name]unproved

	checked map[schema.Name]check
	round   round

	// inUse is set once a row has needed a definition.
	inUse     bool
	unswept   []schema.Name
	nextSweep time.Time
}

// prepare makes the definitions those at the start of transaction g, or at the statement that it has got to.
func (t *Tracker) prepare(g gtid.GTID) error {
	if err := t.Load(); err != nil || len(t.later) == 0 {
		return err
	}
	read := t.read.Clone()
	read.Add(g)
	t.later = slices.DeleteFunc(t.later, func(f finding) bool {
		due := f.precedes(g, read)
		if due {
			t.adopt(f)
			t.applied = append(t.applied, f)
		}
		return due
	})
	return nil
}

// Load makes Tables and Held answer before any statement has been followed.
func (t *Tracker) Load() (err error) {
	if t.history != nil {
		return nil
	}
	// A predecessor may have written since the run began.
	if err := t.Log.refresh(t.ctx); err != nil {
		return err
	}
	err = errMissing
	if t.Log.stream != nil {
		t.history, err = t.Log.load(t.ctx, t.Reader.Schema, t.base, t.read)
	}
	if !errors.Is(err, errMissing) {
		return err
	}
	t.reportLoss()
	if err := t.Log.ensure(t.ctx, true); err != nil {
		return err
	}
	if err := t.readCatalogue(); err != nil {
		return err
	}
	return t.Log.writeBase(t.ctx, t.lineage, t.history, t.read, position.Definitions{})
}

func (t *Tracker) reportLoss() {
	if !t.Precaution {
		t.Report("stream " + t.Log.name + " has lost table definitions, so they are read from the catalogue again")
	}
}

func (t *Tracker) apply(c schema.Change) {
	t.state.Apply(c)
	t.graph = nil
	delete(t.unproved, t.state.Key(c.Name))
}

func (t *Tracker) adopt(f finding) {
	name := t.state.Key(f.Change.Name)
	t.apply(f.Change)
	t.supplied[name] = f.By != ""
	delete(t.checked, name)
}

// Follow takes a statement of transaction g.
func (t *Tracker) Follow(g gtid.GTID, sql string, in schema.Session) error {
	t.removed = removed{}
	t.hadStatement = len(t.unproved) > 0
	if t.isBehind(g) {
		return nil
	}
	if err := t.prepare(g); err != nil {
		return err
	}
	for _, c := range t.state.Follow(sql, in) {
		name := t.state.Key(c.Name)
		// A table that was unknown before keeps the first reason.
		if old, _ := t.state.Get(name); c.Unknown != "" && old.Unknown != "" {
			c.Unknown = old.Unknown
		} else if c.Unknown != "" {
			c.Unknown = clip(c.Unknown) + ", in " + newLoggedStatement(g, sql, in).String()
		}
		t.noteRemoved(c)
		t.apply(c)
		t.changes = append(t.changes, c)
		t.checked[name] = check{}
		delete(t.supplied, name)
		if c.Dropped {
			t.forgetChecks(name)
		}
	}
	return nil
}

func (t *Tracker) forgetChecks(dropped schema.Name) {
	delete(t.checked, dropped)
	if dropped.Name == "" {
		maps.DeleteFunc(t.checked, func(name schema.Name, _ check) bool { return name.DB == dropped.DB })
	}
}

// isBehind recognises the transaction at which a position by file ends. The server sends it again.
func (t *Tracker) isBehind(g gtid.GTID) bool { return g.Flavour == gtid.File && t.read.Contains(g) }

// Pass notes the end of transaction g.
func (t *Tracker) Pass(g gtid.GTID) {
	if len(t.changes) > 0 && !t.logged.Contains(g) {
		t.unsaved = append(t.unsaved, entry{Lineage: t.lineage, DDL: &ddl{Transaction: g, Changes: t.changes}})
	}
	t.changes, t.applied = nil, nil
	if t.hadStatement { // it may be the one that a proof has waited for
		t.hadStatement = false
		t.graph = nil
	}
	if !t.isBehind(g) {
		t.read.Add(g)
	}
}

// Unsaved reports whether there is anything for Save.
func (t *Tracker) Unsaved() bool { return len(t.unsaved) > 0 }

// Save stores what has been learnt. Call it between transactions, before anything of the last one is published.
func (t *Tracker) Save() error {
	for _, e := range t.unsaved {
		if err := t.Log.append(t.ctx, e); err != nil {
			return err
		}
	}
	t.entries += len(t.unsaved)
	t.unsaved = nil
	// A base must not come after entries for later places.
	if t.entries < entriesPerBase || !t.read.Covers(t.logged) {
		return nil
	}
	if err := t.Log.writeBase(t.ctx, t.lineage, t.history, t.read, position.Definitions{}); err != nil {
		return err
	}
	purged, err := t.catalogue.purged(t.ctx)
	if err != nil {
		return fault.In(fault.Source, err)
	}
	return t.Log.trim(t.ctx, t.lineage, purged)
}

// found takes a definition from the catalogue, which is proved to hold here.
func (t *Tracker) found(c schema.Change) {
	f := finding{From: t.read.Clone(), Change: c}
	t.adopt(f)
	t.unsaved = append(t.unsaved, entry{Lineage: t.lineage, Finding: &f})
}

package definitions

import (
	"context"
	"errors"
	"slices"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/position"
)

// located is a base, with its place in the log.
type located struct {
	base
	seq     uint64
	lineage string
	// related holds the lineages that followed the same history from this base on. Their findings hold here too.
	related []string
}

// locate returns the newest base of link's history that accepts takes. through is how far that base's lineage got, or
// nil if it still goes on. It returns nil if there is no such base.
func (l *Log) locate(ctx context.Context, link position.Definitions, accepts func(b base, through *gtid.Set) bool) (*located, error) {
	seq, err := l.lastBase(ctx)
	if err != nil {
		return nil, err
	}
	related := []string{link.Lineage}
	for seq != 0 && link.Lineage != "" {
		e, err := l.entryAt(ctx, seq)
		if errors.Is(err, errMissing) || err == nil && (e.Base == nil || e.Base.First < l.first) {
			break
		} else if err != nil {
			return nil, err
		}
		if e.Lineage == link.Lineage {
			if accepts(*e.Base, link.Through) {
				return &located{base: *e.Base, seq: seq, lineage: e.Lineage, related: related}, nil
			}
			if e.Base.Continues.Lineage != "" {
				link = e.Base.Continues
				related = append(related, link.Lineage)
			}
		}
		seq = e.Base.Prior
	}
	return nil, nil
}

// baseFor returns the base from which the definitions after the transactions in at can be had, or nil.
func (l *Log) baseFor(ctx context.Context, link position.Definitions, at gtid.Set) (*located, error) {
	return l.locate(ctx, link, func(b base, through *gtid.Set) bool {
		sameFlavour := (at.Flavour() == gtid.File) == (b.From.Flavour() == gtid.File)
		return sameFlavour && at.Covers(b.From) && (through == nil || through.Covers(at))
	})
}

// history is what is known of the definitions at one place in the binlog, and of what comes after it.
type history struct {
	state *schema.State
	// supplied holds the tables whose definitions an operator gave for this very place.
	supplied map[schema.Name]bool
	// later holds the findings for later places.
	later []finding
	// logged holds the later transactions whose DDL the lineage already has. entries counts those since the base.
	logged  gtid.Set
	entries int
}

func newHistory(server schema.Server) *history {
	return &history{state: schema.NewState(server), supplied: map[schema.Name]bool{}}
}

// Load returns the definitions after the transactions in at.
func (l *Log) load(ctx context.Context, server schema.Server, from *located, at gtid.Set) (*history, error) {
	h := newHistory(server)
	var passed []ddl
	var findings []finding
	err := l.each(ctx, from.First, func(seq uint64, e entry) {
		switch {
		case seq < from.seq:
			h.apply(e.State)
		case e.Finding != nil && slices.Contains(from.related, e.Lineage) && e.Finding.From.Covers(from.From):
			findings = append(slices.DeleteFunc(findings, e.Finding.replaces), *e.Finding)
		case e.DDL == nil || e.Lineage != from.lineage:
		case at.Contains(e.DDL.Transaction):
			passed = append(passed, *e.DDL)
		default:
			h.logged.Add(e.DDL.Transaction)
		}
	})
	if err != nil {
		return nil, err
	}
	h.entries = len(passed) + len(findings)

	var due []finding
	for _, f := range findings {
		if at.Covers(f.From) {
			due = append(due, f)
		} else {
			h.later = append(h.later, f)
		}
	}
	slices.SortStableFunc(due, compareFindings)
	for _, d := range passed {
		for len(due) > 0 && !due[0].From.Contains(d.Transaction) {
			h.state.Apply(due[0].Change)
			due = due[1:]
		}
		h.apply(d.Changes)
	}
	for _, f := range due {
		h.state.Apply(f.Change)
		h.supplied[h.state.Key(f.Change.Name)] = f.By != "" && f.From.Covers(at)
	}
	slices.SortStableFunc(h.later, compareFindings)
	return h, nil
}

func (h *history) apply(changes []schema.Change) {
	for _, c := range changes {
		h.state.Apply(c)
	}
}

// replaces reports whether an older finding is of the same table and place.
func (f *finding) replaces(older finding) bool {
	return f.Change.Name == older.Change.Name && compareFindings(*f, older) == 0
}

// compareFindings orders findings by their places in the binlog.
func compareFindings(a, b finding) int {
	switch notBefore, notAfter := a.From.Covers(b.From), b.From.Covers(a.From); {
	case notBefore == notAfter:
		return 0
	case notBefore:
		return 1
	}
	return -1
}

// writeBase appends all of h, as it is after the transactions in from.
func (l *Log) writeBase(ctx context.Context, lineage string, h *history, from gtid.Set, continues position.Definitions) error {
	const changesPerEntry = 250
	prior, err := l.lastBase(ctx)
	if err != nil {
		return err
	}
	b := base{From: from, First: l.last + 1, Prior: prior, Continues: continues}
	for share := range slices.Chunk(slices.Collect(h.state.All()), changesPerEntry) {
		if err := l.append(ctx, entry{Lineage: lineage, State: share}); err != nil {
			return err
		}
	}
	if err := l.append(ctx, entry{Lineage: lineage, Base: &b}); err != nil {
		return err
	}
	for _, f := range h.later {
		if err := l.append(ctx, entry{Lineage: lineage, Finding: &f}); err != nil {
			return err
		}
	}
	h.logged = gtid.Set{}
	h.entries = 0
	return nil
}

// trim removes what serves only for places that the server has purged.
func (l *Log) trim(ctx context.Context, lineage string, purged gtid.Set) error {
	oldest, err := l.locate(ctx, position.Definitions{Lineage: lineage}, func(b base, _ *gtid.Set) bool { return purged.Covers(b.From) })
	if oldest == nil {
		return err
	}
	return l.purgeBefore(ctx, oldest.First)
}

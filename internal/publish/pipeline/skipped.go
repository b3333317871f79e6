package pipeline

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
	"github.com/binlogd/binlogd/pkg/event"
)

// skipped is what the transactions that an order has passed over have changed.
type skipped struct {
	// tables holds a database under a name without a table. all is set if any others may have changed too.
	tables map[schema.Name]bool
	all    bool
	// last is the last of the transactions that were read.
	last gtid.GTID
}

func (s skipped) any() bool { return s.all || len(s.tables) > 0 }

// add notes that transaction g has changed a table. A zero one is any.
func (s *skipped) add(g gtid.GTID, table schema.Name) {
	s.last = g
	s.all = s.all || table == schema.Name{}
	s.tables[table] = true
}

// skimTime is how long a run reads what was passed over, only to spare some tables a notice.
const skimTime = 5 * time.Second

// readSkipped reads what an order has moved the position past, as far as the source still has it. It follows hidden
// columns through the DDL there.
func (p *producer) readSkipped(ctx context.Context, drift record.Drift) (skipped, error) {
	if drift.Unread == nil {
		return skipped{}, nil
	}
	from, to := *drift.Unread, p.start.Done
	related := (from.Flavour() == gtid.File) == p.start.ByFile() && !drift.Unrelated
	if related && from.Covers(to) {
		return skipped{}, nil
	}
	f := &skimmer{producer: p, read: p.server.Purged.Clone()}
	f.skipped = skipped{tables: map[schema.Name]bool{}, all: !related || !from.Covers(p.server.Purged)}
	if !p.rules.Load().HidesAny() && f.all {
		return f.skipped, nil
	}
	missed := f.all
	if related {
		f.read = f.read.Union(from)
	}
	cfg := p.readerConfig
	cfg.Start = position.Position{Done: f.read.Clone(), Retired: p.start.Retired}
	cfg.Follower, cfg.OnChange = f, f.note
	began := time.Now()
	err := p.server.LookAhead(ctx, p.Config.Source, cfg, func() bool {
		done := f.read.Covers(to) || f.isPast
		f.all = f.all || !done && time.Since(began) > skimTime
		return done || f.all && !p.rules.Load().HidesAny()
	})
	// A binlog that cannot be read is one reason to pass over it.
	if err != nil && !errors.Is(err, source.ErrRefused) && !errors.Is(err, source.ErrUnreadable) {
		return skipped{}, err
	}
	f.all = f.all || err != nil
	if (missed || err != nil) && p.rules.Load().HidesAny() {
		p.reportIncident("the position was set past a part of the binlog that could not be read for DDL; " +
			"if a hidden column was renamed or copied there, add its new name to the settings that hide columns")
	}
	return f.skipped, nil
}

// checkSkips gives up an order's list unless the source still has all that is left of it. One that has lost the end of its
// binlog gives those names to other transactions, and never sends the ones that were to give notice.
func (p *producer) checkSkips(ctx context.Context, stored *record.Record) error {
	held, err := p.sourceHolds(ctx, p.skips.After(p.start), stored.SkipsUntil)
	if held || err != nil {
		return err
	}
	p.skips = nil
	stored.Drift.Abandon()
	stored.Drift.SkipsDropped = true
	p.reportIncident("the source lacks some of the transactions that `binlogd position skip --all` had listed, " +
		"so the rest of that order is cancelled, and every table is stale")
	return nil
}

// sourceHolds reports whether the binlog has all of the listed transactions, none of them committed after until.
func (p *producer) sourceHolds(ctx context.Context, listed record.Skips, until time.Time) (bool, error) {
	if len(listed) == 0 {
		return true, nil
	}
	var reach gtid.Set
	for _, g := range slices.SortedFunc(maps.Keys(listed), func(a, b gtid.GTID) int { return cmp.Compare(a.Seq, b.Seq) }) {
		reach.Add(g)
	}
	if !p.server.Logged.Covers(reach) {
		return false, nil
	}
	cfg := p.readerConfig
	cfg.Start, cfg.OnlyStatements = position.Position{Done: p.start.Done.Clone(), Retired: p.start.Retired}, true
	read, found := p.start.Done.Clone(), 0
	err := p.server.ReadAhead(ctx, p.Config.Source, cfg, func(step *binlog.Step) bool {
		if step.Kind != binlog.Finished {
			return false
		}
		if listed.Contains(step.GTID) && !step.Time.After(until) {
			found++
		}
		read.Add(step.GTID)
		return read.Covers(reach)
	})
	if errors.Is(err, source.ErrRefused) || errors.Is(err, source.ErrUnreadable) {
		return false, nil
	}
	return found >= len(listed), err
}

// passOver takes a transaction that an order has listed. If it is one that gives notice, all that it has changed is stale.
func (p *producer) passOver(ctx context.Context, step *binlog.Step) error {
	if !p.skips[step.GTID] || p.notices.muted != "" {
		return nil
	}
	s := skipped{tables: map[schema.Name]bool{}}
	for table := range step.Changed {
		s.add(step.GTID, p.readerConfig.Schema.Fold(table))
	}
	if err := p.addCascades(s); err != nil {
		return err
	}
	if s.all {
		known, err := p.knownTables(ctx)
		if err != nil {
			return err
		}
		for table := range known {
			s.tables[table] = true
		}
	}
	for _, table := range slices.SortedFunc(maps.Keys(s.tables), schema.CompareNames) {
		if table.Name == "" {
			continue
		}
		if err := p.stale(ctx, step, table, event.ReasonSkipped); err != nil {
			return err
		}
	}
	return nil
}

// skimmer is the Follower of the transactions before the producer's start.
type skimmer struct {
	*producer
	skipped
	read gtid.Set
	// isPast is set once a position by file and offset has been passed.
	isPast bool
}

func (f *skimmer) wasSkipped(g gtid.GTID) bool {
	return f.start.Done.Contains(g) && !f.read.Contains(g)
}

func (f *skimmer) note(g gtid.GTID, table statement.Table) {
	if !f.wasSkipped(g) {
		return
	}
	f.add(g, f.readerConfig.Schema.Fold(table))
}

func (f *skimmer) Follow(g gtid.GTID, sql string, in schema.Session) error {
	if !f.wasSkipped(g) {
		return nil
	}
	for _, t := range statement.Parse(sql, in.DB, in.Mode()).Changed() {
		f.note(g, t)
	}
	return f.learn(g, shape.DDL{SQL: sql, Session: in})
}

func (f *skimmer) Pass(g gtid.GTID) {
	f.isPast = g.Flavour == gtid.File && !f.start.Done.Contains(g)
	if !f.read.Contains(g) {
		f.read.Add(g)
	}
}

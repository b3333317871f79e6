package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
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
	f.last = g
	f.all = f.all || table == statement.Table{}
	f.tables[f.readerConfig.Schema.Fold(table)] = true
}

func (f *skimmer) Follow(g gtid.GTID, sql string, in schema.Session) error {
	if !f.wasSkipped(g) {
		return nil
	}
	s := statement.Parse(sql, in.DB, in.Mode())
	if s.Kind == statement.Write && len(s.Targets) == 0 {
		f.note(g, statement.Table{})
	}
	for _, t := range s.Targets {
		if t.Name != "" || t.Action == statement.Drop || t.Replaces {
			f.note(g, t.Table)
		}
		if t.From.Name != "" {
			f.note(g, t.From)
		}
	}
	return f.learn(g, shape.DDL{SQL: sql, Session: in})
}

func (f *skimmer) Pass(g gtid.GTID) {
	f.isPast = g.Flavour == gtid.File && !f.start.Done.Contains(g)
	if !f.read.Contains(g) {
		f.read.Add(g)
	}
}

package pipeline

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/definitions"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// startReader makes the reader with its tracker, and returns what the position must hold for that. Call it only once the
// server is shown to have the position's history.
//
// Under full metadata few tables need a tracker, so there the run does without one if NATS does not allow it.
func (p *producer) startReader(ctx context.Context, stored position.Position) (link position.Definitions, err error) {
	cfg := p.readerConfig
	precaution := !p.server.NeedsDefinitions(p.Config)
	err = p.openTracker(ctx, definitions.Options{
		Config: p.Config, Source: p.server, Reader: cfg, Stored: stored, Start: p.start, Precaution: precaution, Report: p.reportOnce,
	})
	cfg.Follower, cfg.Skips = p, p.skips.Contains
	switch {
	case err == nil:
		cfg.Definer = p.definitions
		p.cascades = p.notices.muted == "" && !p.server.LogsCascades()
		cfg.Cascades = p.cascades
		link = p.definitions.Link()
	case ctx.Err() != nil || !precaution:
		return link, err
	case stored.Definitions.Lineage != "" && !fault.Of(err).Halt:
		return link, err // a passing fault is no reason to give up a lineage
	default:
		p.untracked = err.Error()
		cfg.Definer = untracked{reason: err.Error(), report: p.reportOnce}
	}
	p.reader = binlog.NewReader(p.dump, cfg)
	return link, nil
}

// openTracker makes a connection of its own, so that a missing permission need not end the run.
func (p *producer) openTracker(ctx context.Context, o definitions.Options) error {
	ctx, cancel := context.WithCancelCause(ctx)
	nc, err := dialNATS(ctx, p.Config, "definitions", endsRun(cancel)...)
	if err != nil {
		cancel(nil)
		return err
	}
	o.Log, err = definitions.OpenLog(ctx, nc, p.Config)
	if err == nil && o.Precaution && !o.Log.Exists() {
		err = p.reserveBucket(ctx, nc)
	}
	if err == nil {
		p.definitions, err = definitions.Open(ctx, o)
	}
	if err != nil {
		nc.Close()
		cancel(nil)
		return err
	}
	p.closeDefinitions = func() {
		p.definitions.Close()
		nc.Close()
		cancel(nil)
	}
	return nil
}

// noticeWarnings says which notices the run cannot give.
func (p *producer) noticeWarnings() []string {
	switch {
	case p.notices.muted != "":
		return []string{p.notices.muted}
	case p.server.LogsCascades():
		return nil
	case p.definitions == nil:
		return []string{"foreign keys can change rows without a notice, since the tables' definitions are not followed: " + p.untracked}
	}
	return nil
}

// reserveBucket keeps a mere precaution from taking the account's last stream, which a large event would need.
func (r *run) reserveBucket(ctx context.Context, nc *nats.Conn) error {
	stream, err := sink.Open(ctx, nc, record.LogConfig(r.Config))
	if err != nil {
		return err
	}
	return stream.ReserveBucket(ctx)
}

// saveDefinitions stores what the reader has learnt up to a step, before anything of that is published.
func (p *producer) saveDefinitions(ctx context.Context, step *binlog.Step) error {
	if p.definitions == nil {
		return nil
	}
	if step.Kind == binlog.Heartbeat {
		if err := p.definitions.Sweep(); err != nil {
			return err
		}
	}
	if !p.definitions.Unsaved() {
		return nil
	}
	if err := p.definitions.Save(); err != nil {
		return err
	}
	// After a crash, MySQL sends again the transactions since the last record that had nothing to publish. They must not
	// meet the definitions of a later place.
	if step.GTID.Flavour != gtid.MySQL {
		return nil
	}
	return p.queue.requestRecord(ctx)
}

// untracked is the Definer of a run without a tracker.
type untracked struct {
	reason string
	report func(string)
}

func (u untracked) Complete(_ gtid.GTID, m *row.TableMap, _ binlog.Opening, own *row.Table) (row.Definition, error) {
	return definitions.Infer(m, own, u.report)
}

func (untracked) IsParent(gtid.GTID, schema.Name) (bool, error) { return false, nil }

func (untracked) Held(schema.Name) *schema.Table { return nil }

func (u untracked) Define(_ gtid.GTID, m *row.TableMap, _ binlog.Opening) (row.Definition, error) {
	return row.Definition{}, fmt.Errorf(
		"a change to table %q was logged without column names, as binlog_row_metadata was not FULL, and %w: %s",
		m.DB+"."+m.Name, binlog.ErrNoDefinitions, u.reason)
}

package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/pkg/event"
)

// noticeSupport is what a run has found of its right to publish notices and backfills.
type noticeSupport struct {
	// muted says why it has none, and what to do. It is empty if it has.
	muted string
	// denied means that the cause is a permission.
	denied bool
	// added means that the stream had no room for them before this run.
	added bool
}

// probeNotices returns those of the subjects that the user may not publish to. It has a connection of its own, since a
// refusal ends the writer's.
func (r *run) probeNotices(ctx context.Context) (denied []string, err error) {
	nc, err := dialNATS(ctx, r.Config, "probe")
	if err != nil {
		return nil, err
	}
	defer nc.Close()
	for _, pattern := range streamspec.NoticeSubjects(r.Config.Env) {
		// No stream takes a message that expects another.
		probe := &nats.Msg{Subject: strings.Replace(pattern, ">", "%.%", 1), Header: nats.Header{jetstream.ExpectedStreamHeader: {"a probe"}}}
		if err := errors.Join(nc.PublishMsg(probe), nc.FlushTimeout(r.Config.NATS.Timeout)); err != nil {
			return nil, fault.Unreachable(fault.NATS, fmt.Errorf("NATS: %w", err))
		}
		if err := nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), probe.Subject) {
			denied = append(denied, pattern)
		}
	}
	return denied, nil
}

// allowNotices gives the stream their subjects, unless some are denied.
func (r *run) allowNotices(ctx context.Context, denied []string) (noticeSupport, error) {
	const consequence = "there are no notices and no backfills, so copies can drift: "
	subjects := streamspec.NoticeSubjects(r.Config.Env)
	if len(denied) > 0 {
		return noticeSupport{denied: true, muted: consequence + "let the NATS user publish to " + strings.Join(denied, " and ")}, nil
	}
	lacking := r.stream.Lacking(subjects)
	if len(lacking) == 0 {
		return noticeSupport{}, nil
	}
	if err := r.stream.AddSubjects(ctx, lacking); err != nil {
		return noticeSupport{}, writer.StreamError(ctx, err)
	}
	lacking = r.stream.Lacking(subjects)
	if len(lacking) > 0 {
		return noticeSupport{muted: consequence + "add " + strings.Join(lacking, " and ") + " to the stream's subjects"}, nil
	}
	return noticeSupport{added: true}, nil
}

func (p *producer) noticeRoute(n *event.Notice) *writer.Route {
	return &writer.Route{Subject: event.NoticeSubject(p.Config.Env, n.DB, n.Table), Count: &p.Progress.Notices}
}

// notify publishes a notice in a transaction. Notices are counted apart from their table's changes, whose ids must not
// depend on them. It reports false, and publishes nothing, if the notice does not fit a message.
func (p *producer) notify(ctx context.Context, step *binlog.Step, n event.Notice) (fits bool, err error) {
	id := position.ID{GTID: step.GTID, Table: "notice." + position.TableKey(n.DB, n.Table)}
	id.N = p.counts[id.Table] + 1
	meta := p.draft(step, p.noticeRoute(&n), id)
	d := &p.next
	d.Data = format.AppendNotice(d.Data, meta, n)
	if n.Where != nil && !p.fits(d) {
		d.drop()
		return false, nil
	}
	p.counts[id.Table] = id.N
	if done, _ := p.start.Stored(id.GTID, id.Table); id.N <= done {
		d.drop()
		return true, nil
	}
	d.notice = true
	if p.held.Route != nil && !p.held.notice {
		follow, err := p.eventsFollow(step)
		if err != nil {
			return true, err
		}
		p.held.lastEvent = !follow
	}
	return true, p.hold(ctx)
}

// stale says once in a transaction that a table is, if it is selected.
func (p *producer) stale(ctx context.Context, step *binlog.Step, table schema.Name, reason string) error {
	if p.notices.muted != "" || !p.selected.Match(table.DB, table.Name) || p.txn.stale[table] {
		return nil
	}
	if p.txn.stale == nil {
		p.txn.stale = map[schema.Name]bool{}
	}
	p.txn.stale[table] = true
	_, err := p.notify(ctx, step, event.Notice{Notice: event.Stale, DB: table.DB, Table: table.Name, Reason: reason})
	return err
}

// inTransaction is what the producer keeps while it publishes one transaction.
type inTransaction struct {
	stale map[schema.Name]bool
	// entry counts the rows events up to the one in hand, and publishes is set if that one gives events.
	entry     int
	publishes bool
	// lastPublishing is the count of the last one that does, once lookedAhead is set.
	lastPublishing int
	lookedAhead    bool
}

// eventsFollow reports whether the transaction has events after the row in hand. Consumers that read no notices must
// find its last event marked.
func (p *producer) eventsFollow(step *binlog.Step) (bool, error) {
	t := &p.txn
	if t.publishes && p.rows.More() {
		return true, nil
	}
	if t.lookedAhead {
		return t.lastPublishing > t.entry, nil
	}
	t.lookedAhead = true
	entry := 0
	for rows, err := range step.RowsAgain() {
		p.Vitals.reading.Beat() // the spool can hold gigabytes
		if err != nil {
			return false, err
		}
		entry++
		if entry > t.entry && p.givesEvents(rows) {
			t.lastPublishing = entry
		}
	}
	return t.lastPublishing > t.entry, nil
}

func (p *producer) givesEvents(rows binlog.Rows) bool {
	if rows.Parent {
		return false
	}
	if !rows.Table.Versioned() {
		return !p.plan(rows.Table).omitted[rows.Op]
	}
	var decoder row.Rows
	_ = decoder.Reset(rows.Table, rows.Op, rows.PartialJSON, rows.Body) // a fault shows when its turn comes
	for decoder.Next() {
		if !decoder.IsPast() && !p.plan(rows.Table).omitted[decoder.Op()] {
			return true
		}
	}
	return false
}

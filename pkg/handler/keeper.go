package handler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	// burstTime is how long a keeper lets notices gather before it asks for a backfill.
	burstTime = 200 * time.Millisecond
	// longestRetry bounds the pause before a keeper asks again for what it has not got.
	longestRetry = time.Minute
	// requestTimeout is also how long a request can hold up the instance.
	requestTimeout = 5 * time.Second
	// requestBytes is what binlogd takes of tables' names in one request.
	requestBytes = 1024
)

// keeper gets an instance's copies the backfills that the ledger wants. It works between turns.
type keeper struct {
	*instance
	copies   []*keptCopy
	dueAt    time.Time
	failures int
	// busy is set while the ledger may want something. Otherwise the keeper looks at it only once a second.
	busy bool
	// idle is set once binlogd has said that no backfill is under way.
	idle *idleness
	// asked holds the tables that this instance has asked for, and that are wanted still.
	asked map[string]asked
	// reported holds when each unselected table was last reported.
	reported map[string]time.Time
}

// idleness says that all backfills up to the last one lie at or before a sequence.
type idleness struct {
	last    string
	through uint64
}

type asked struct {
	times int
	// refusals counts the last answers in a row that left the table out.
	refusals int
	at       time.Time
}

func newKeeper(in *instance) *keeper {
	k := &keeper{instance: in, asked: map[string]asked{}, reported: map[string]time.Time{}}
	for _, r := range in.router.routes {
		if r.Op == event.NoticeOp {
			r.function.copy.keeper, r.function.copy.concurrency = k, in.cfg.Concurrency
			k.copies = append(k.copies, r.function.copy)
		}
	}
	return k
}

func (k *keeper) record(ctx context.Context, edit func(*protocol.Ledger)) error {
	changed, err := k.durable.editLedger(ctx, edit)
	if changed && !k.busy {
		k.busy, k.dueAt = true, time.Now().Add(burstTime)
	}
	return err
}

// endSnapshot sweeps a table if this durable has had all of its snapshot.
func (k *keeper) endSnapshot(ctx context.Context, c *keptCopy, n event.Notice) error {
	consumer, _, err := k.durable.load(ctx)
	if err != nil {
		return err
	}
	table := event.Table{DB: n.DB, Table: n.Table}
	l := protocol.LedgerOf(consumer.CachedInfo().Config)
	if l.Entry(table).Snapshot != n.Snapshot {
		return nil
	}
	complete := n.Complete != nil && *n.Complete && !k.gaps.tolerant
	if complete {
		if err := c.sweep(ctx, table, l.Entry(table).Since); err != nil {
			return err
		}
		delete(k.asked, filter.Quote(n.DB, n.Table))
	}
	return k.record(ctx, func(l *protocol.Ledger) {
		if t := l.Entry(table); t.Snapshot == n.Snapshot {
			t.End(complete)
		}
	})
}

// tend takes the next step, if one is due. It returns only errors that end Run.
func (k *keeper) tend(ctx context.Context) error {
	if len(k.copies) == 0 || time.Now().Before(k.dueAt) {
		return nil
	}
	err := k.step(ctx)
	if _, fatal := errors.AsType[fatalError](err); fatal {
		return err
	}
	if err == nil || ctx.Err() != nil {
		k.failures, k.dueAt = 0, time.Now().Add(longestPull)
		if k.busy {
			k.dueAt = time.Now().Add(burstTime)
		}
		return nil
	}
	k.failures++
	k.dueAt = time.Now().Add(retryPause(k.failures))
	k.cfg.Logger.Warn("a copy lacks rows or may have wrong ones, and cannot be mended yet; will try again", "error", err)
	return nil
}

func retryPause(failures int) time.Duration { return min(burstTime<<min(failures, 16), longestRetry) }

func (k *keeper) step(ctx context.Context) error {
	consumer, _, err := k.durable.load(ctx)
	if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	l := protocol.LedgerOf(info.Config)
	k.reportReady(l)
	tables := slices.Collect(maps.Values(l.Tables))
	k.busy = slices.ContainsFunc(tables, func(t *protocol.CopiedTable) bool { return t.Wanted && !t.Unselected })
	var unlisted error
	for _, c := range k.copies {
		if !slices.Contains(l.Listed, c.pattern) {
			unlisted = errors.Join(unlisted, k.list(ctx, c))
		}
	}
	return errors.Join(unlisted, k.reportUnselected(ctx, l), k.resync(ctx, info, l))
}

// owner returns the copy that gets a table's notices, or nil.
func (k *keeper) owner(name string) *keptCopy {
	db, table := filter.Literal(name)
	if f := k.router.find(event.NoticeSubject(k.cfg.Env, db, table)).function; f != nil {
		return f.copy
	}
	return nil
}

func (k *keeper) reportReady(l protocol.Ledger) {
	for _, c := range k.copies {
		ready := c.onReady != nil && slices.Contains(l.Listed, c.pattern)
		for name, t := range l.Tables {
			ready = ready && (!t.New || k.owner(name) != c)
		}
		if ready {
			c.onReady()
			c.onReady = nil
		}
	}
}

func (k *keeper) list(ctx context.Context, c *keptCopy) error {
	reply, err := k.request(ctx, event.BackfillRequest{Tables: []string{c.pattern}, List: true})
	if err != nil {
		return err
	}
	if len(reply.Tables) == 0 {
		return fmt.Errorf("%s matches no table that binlogd selects and has SELECT on", c.pattern)
	}
	return k.record(ctx, func(l *protocol.Ledger) { l.List(c.pattern, reply.Tables) })
}

// due returns the tables to ask for next. One that did not come before goes alone, so that it spoils no other's request.
func (k *keeper) due(l protocol.Ledger) (names []string) {
	maps.DeleteFunc(k.asked, func(name string, _ asked) bool { return l.Tables[name] == nil || !l.Tables[name].Wanted })
	fewestFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(k.asked[a].times, k.asked[b].times), cmp.Compare(a, b))
	}
	size := 0
	for _, name := range slices.SortedFunc(maps.Keys(l.Tables), fewestFirst) {
		a := k.asked[name]
		pause := retryPause(a.times + a.refusals)
		if l.Tables[name].Unselected {
			pause = longestRetry // a notice usually ends the wait, but none comes for a table that was dropped meanwhile
		}
		if !l.Tables[name].Wanted || k.owner(name) == nil || time.Since(a.at) < pause {
			continue
		}
		size += len(name) + 1
		if len(names) > 0 && (a.times > 0 || size > requestBytes) {
			break
		}
		names = append(names, name)
	}
	return names
}

// resync asks for a backfill of wanted tables. That they are wanted may be old news until the durable has read all
// earlier backfills, so it first finds out where those end.
func (k *keeper) resync(ctx context.Context, info *jetstream.ConsumerInfo, l protocol.Ledger) error {
	idle, names := k.idle, k.due(l)
	k.idle = nil
	switch {
	case len(names) == 0:
		return nil
	case idle == nil:
		return k.lookForIdleness(ctx)
	case info.AckFloor.Stream < idle.through && !isCaughtUp(info):
		k.idle = idle
		return nil
	}
	reply, err := k.request(ctx, event.BackfillRequest{Tables: names, Last: idle.last})
	if err == nil && !reply.Accepted {
		return nil // another instance was quicker
	}
	for _, name := range names {
		times := k.asked[name].times
		switch {
		case err == nil && !slices.Contains(reply.Tables, tableNamed(name)):
			if err := k.refused(ctx, name, l.Tables[name].Unselected); err != nil {
				return err
			}
			continue
		case times > 0:
			k.cfg.Logger.Warn("a table's backfill did not succeed; `binlogd status` says why", "table", name, "attempts", times)
		}
		k.asked[name] = asked{times: times + 1, at: time.Now()}
	}
	return err
}

func (k *keeper) lookForIdleness(ctx context.Context) error {
	reply, err := k.request(ctx, event.BackfillRequest{})
	if err != nil || reply.Snapshot != "" {
		return err
	}
	stream, err := k.durable.currentStream(ctx)
	if err == nil {
		k.idle = &idleness{last: reply.Last, through: stream.CachedInfo().State.LastSeq}
	}
	return err
}

func (k *keeper) request(ctx context.Context, r event.BackfillRequest) (reply event.BackfillReply, err error) {
	r.For = k.cfg.Name
	data, _ := json.Marshal(r) // strings always encode
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	subject := event.BackfillRequestSubject(k.cfg.Env)
	msg, err := k.durable.js.Conn().RequestWithContext(ctx, subject, data)
	if err == nil {
		err = json.Unmarshal(msg.Data, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("ask binlogd, which must be running, on %s, which both NATS users must be allowed: %w", subject, err)
	}
	if reply.Error != "" {
		return reply, fmt.Errorf("binlogd refuses a backfill: %s", reply.Error)
	}
	return reply, nil
}

package consumers

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// startAnew is the remedy where a durable cannot be sent back.
const startAnew = "stop its instances, remove it with `nats consumer rm %s %s`, and start them with the time to begin at (Since in Go)"

// PlanRewind finds what would come again if a consumer were sent back. A time within a transaction stands for its start.
func (c Client) PlanRewind(ctx context.Context, name string, target api.RewindTarget) (api.RewindPlan, error) {
	d, err := c.load(ctx, name)
	if err != nil {
		return api.RewindPlan{}, err
	}
	if err := c.requireRewindable(ctx, d); err != nil {
		return api.RewindPlan{}, err
	}
	from := target.Sequence
	if from == 0 {
		from, err = c.sequenceAt(ctx, d, target.Time)
		if err != nil {
			return api.RewindPlan{}, err
		}
	}
	first, err := d.firstAgain(ctx, from)
	if err != nil {
		return api.RewindPlan{}, err
	}
	plan := api.RewindPlan{Consumer: name, Created: d.Created, To: first.Sequence, Stored: first.Time, Notes: rewindNotes(d, first)}
	start, err := c.transactionStart(ctx, d, first)
	if err != nil {
		return plan, err
	}
	if start < first.Sequence {
		plan.Notes = append(plan.Notes, fmt.Sprintf("This is within a transaction, so a program that takes whole ones gets only its rest. "+
			"To repeat all of it, rewind to %d.", start))
	}
	return c.count(ctx, d, plan)
}

func (c Client) requireRewindable(ctx context.Context, d durable) error {
	if obstacle := protocol.ResetObstacle(d.Config); obstacle != "" {
		return refuse(api.ErrConflict, "%s. Instead, "+startAnew, obstacle, d.Stream, d.Name)
	}
	if err := d.requireNoGap(); err != nil {
		return err
	}
	// The server refuses a body that is not JSON, and changes nothing. So a missing permission shows before anything is begun.
	ctx, cancel := context.WithTimeout(ctx, c.JS.Options().DefaultTimeout)
	defer cancel()
	subject := protocol.APISubject(c.JS, "RESET", d.Stream, d.Name)
	if _, err := c.JS.Conn().RequestWithContext(ctx, subject, []byte("probe")); err != nil {
		return fmt.Errorf("ask NATS on %s, which the user must be allowed: %w", subject, err)
	}
	return nil
}

// sequenceAt returns where the first transaction begins that was stored, even in part, from a time on.
func (c Client) sequenceAt(ctx context.Context, d durable, at time.Time) (uint64, error) {
	state := d.stream.CachedInfo().State
	switch {
	case at.IsZero():
		return 0, refuse(api.ErrInvalid, "give a time, or a sequence from 1 on")
	case at.After(d.TimeStamp):
		return 0, refuse(api.ErrInvalid, "that time is in the future; a consumer can only be sent back")
	case state.FirstSeq > 1 && (state.Msgs == 0 || at.Before(state.FirstTime)):
		return 0, d.outOfReach()
	}
	from, err := search(ctx, d.stream, state.LastSeq+1, ">", func(m *jetstream.RawStreamMsg) bool { return !m.Time.Before(at) })
	if err != nil {
		return 0, err
	}
	first, err := next(ctx, d.stream, from, protocol.Filters(d.Config)...)
	if err != nil || first == nil {
		return from, err
	}
	start, err := c.transactionStart(ctx, d, first)
	return min(from, start), err
}

// transactionStart returns the sequence of the first event that the durable gets of a message's transaction.
func (c Client) transactionStart(ctx context.Context, d durable, msg *jetstream.RawStreamMsg) (uint64, error) {
	transaction := transactionOf(msg)
	if transaction == "" {
		return msg.Sequence, nil
	}
	start, err := search(ctx, d.stream, msg.Sequence, event.Subjects(c.Env), func(m *jetstream.RawStreamMsg) bool {
		return transactionOf(m) == transaction
	})
	if err != nil {
		return 0, err
	}
	first, err := next(ctx, d.stream, start, protocol.Filters(d.Config)...)
	if err != nil || first == nil {
		return msg.Sequence, err
	}
	return first.Sequence, nil
}

// firstAgain returns the first message that would come again from a sequence on, unless the durable cannot go there.
func (d durable) firstAgain(ctx context.Context, from uint64) (*jetstream.RawStreamMsg, error) {
	if from < d.stream.CachedInfo().State.FirstSeq {
		return nil, d.outOfReach()
	}
	first, err := next(ctx, d.stream, from, protocol.Filters(d.Config)...)
	switch start := d.Config.OptStartTime; {
	case err != nil:
		return nil, err
	case from > d.Next:
		return nil, refuse(api.ErrConflict, "the consumer %s is at sequence %d, so %d would move it forward; "+
			"`binlogd consumers skip` passes over an event that it is stuck on", d.Name, d.Next, from)
	case first == nil || first.Sequence >= d.Next:
		return nil, refuse(api.ErrConflict, "the consumer %s has handled no event from there on; give an earlier time or sequence", d.Name)
	case first.Sequence < d.Config.OptStartSeq:
		return nil, refuse(api.ErrConflict, "NATS sends the consumer %s back no further than it began, which is sequence %d. For more, "+
			startAnew, d.Name, d.Config.OptStartSeq, d.Stream, d.Name)
	case start != nil && first.Time.Before(*start):
		return nil, refuse(api.ErrConflict, "NATS sends the consumer %s back no further than it began, which is %s. For more, "+
			startAnew, d.Name, start.UTC().Format(time.RFC3339Nano), d.Stream, d.Name)
	}
	return first, d.requireWholeFrom(ctx, from)
}

func (d durable) outOfReach() error {
	const remedy = "`binlogd snapshot` publishes the rows again, and `binlogd position set` the changes"
	state := d.stream.CachedInfo().State
	if state.Msgs == 0 {
		return refuse(api.ErrConflict, "the stream is empty; %s", remedy)
	}
	return refuse(api.ErrConflict, "the stream reaches back only to sequence %d, stored at %s. For what is older, %s",
		state.FirstSeq, state.FirstTime.UTC().Format(time.RFC3339), remedy)
}

// requireWholeFrom refuses to replay over messages that are gone from the middle of the stream, as after a purge by subject.
func (d durable) requireWholeFrom(ctx context.Context, from uint64) error {
	if d.stream.CachedInfo().State.NumDeleted == 0 {
		return nil
	}
	info, err := d.stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err != nil {
		return fmt.Errorf("list the stream's deleted messages: %w", err)
	}
	holes := slices.DeleteFunc(info.State.Deleted, func(sequence uint64) bool { return sequence < from || sequence >= d.Next })
	if len(holes) == 0 {
		return nil
	}
	return refuse(api.ErrConflict, "%d message(s) from there on were removed from the stream; rewind to %d or later",
		len(holes), slices.Max(holes)+1)
}

func rewindNotes(d durable, first *jetstream.RawStreamMsg) []string {
	notes := []string{"A program that stores marks to apply each change once will ignore these events, unless you lower its marks first."}
	switch {
	case d.keepsCopies():
		notes = append(notes, "The consumer keeps copies. They show older rows until it has caught up, and then read their tables again.")
	case d.hasLibrary():
	case d.Config.Metadata[protocol.ClaimsKey] != "":
		notes = append(notes, "Its library is of an earlier release. Stop its instances first, or each may leave out the last event it handled.")
	default:
		notes = append(notes, "Only the durable is moved. A record that the program keeps of its own progress stays as it is.")
	}
	if state := d.stream.CachedInfo().State; state.FirstSeq > 1 && first.Sequence-state.FirstSeq <= state.Msgs/10 {
		notes = append(notes, "These are among the stream's oldest events. Any that are dropped before they come again are a loss.")
	}
	return notes
}

// count fills in where the durable is and how many events come again. Only a consumer can count what several filters match.
func (c Client) count(ctx context.Context, d durable, plan api.RewindPlan) (api.RewindPlan, error) {
	counter, err := d.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Name: d.Name + "~" + rand.Text()[:10], FilterSubjects: protocol.Filters(d.Config),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: plan.To,
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: 10 * time.Second, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return plan, fmt.Errorf("create a consumer to count the events: %w", err)
	}
	defer func() { _ = d.stream.DeleteConsumer(ctx, counter.CachedInfo().Name) }() // or it expires
	d, err = c.reload(ctx, d.Name, d.Created)
	if err != nil {
		return plan, err
	}
	all, backlog := counter.CachedInfo().NumPending, d.NumPending+uint64(d.NumAckPending)
	plan.From, plan.Running = d.Next, d.Running
	plan.Events = max(all, backlog+1) - backlog // the backlog is read later, and may have grown
	return plan, nil
}

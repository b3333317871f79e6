package consumers

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/replica/observe/gauge"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// obeyTimeout is how long a running instance gets to act on a skip. It looks for one twice a second.
const obeyTimeout = 10 * time.Second

// PlanSkip finds the event that a consumer is stuck on, or the batch if that hangs. It can take gauge.Patience.
func (c Client) PlanSkip(ctx context.Context, name string) (api.SkipPlan, error) {
	d, err := c.load(ctx, name)
	if err != nil {
		return api.SkipPlan{}, err
	}
	if err := d.requireNoGap(); err != nil {
		return api.SkipPlan{}, err
	}
	seen, err := c.awaitStuck(ctx, name)
	if err != nil {
		return api.SkipPlan{}, err
	}
	switch s := seen.Stuck; {
	case s == nil && seen.Backlog > 0 && !seen.Running:
		err = refuse(api.ErrConflict, "the consumer %s is not stuck on an event: no instance runs; start one", name)
	case s == nil:
		err = refuse(api.ErrConflict, "the consumer %s is not stuck on an event; its backlog is %d", name, seen.Backlog)
	case s.Batch > 0 && protocol.SkipsOf(d.Config).TakeApart(s.Sequence):
		err = refuse(api.ErrConflict, "the consumer %s was told to take apart the batch from event %d on, and no instance has done so. "+
			"A call may be ignoring its cancellation; restart the instances", name, s.Sequence)
	}
	if err != nil {
		return api.SkipPlan{}, err
	}
	plan := api.SkipPlan{Consumer: name, Created: d.Created, Stuck: *seen.Stuck, Running: seen.Running}
	plan.Notes = skipNotes(d, plan)
	return plan, nil
}

// awaitStuck watches a consumer until it is known whether one event holds it up.
func (c Client) awaitStuck(ctx context.Context, name string) (api.Consumer, error) {
	var history gauge.History
	deadline := time.Now().Add(gauge.Patience + time.Second)
	for looks := 1; ; looks++ {
		all, err := gauge.Consumers(ctx, c.JS, c.Env, name, &history)
		if err != nil {
			return api.Consumer{}, err
		}
		if len(all.List) == 0 {
			return api.Consumer{}, refuse(api.ErrNotFound, "the consumer %s was deleted meanwhile", name)
		}
		seen := all.List[0]
		isKnown := seen.Stuck != nil && seen.Stuck.Batch == 0 || seen.Backlog == 0 || !seen.Running && looks >= gauge.MinAbsences
		if isKnown || time.Now().After(deadline) {
			return seen, nil
		}
		if !wait.For(ctx, lookPause) {
			return seen, ctx.Err()
		}
	}
}

func skipNotes(d durable, plan api.SkipPlan) []string {
	notes := []string{}
	switch s := plan.Stuck; {
	case s.Batch > 0:
		return append(notes, "Any event of the batch may be the cause, so none is skipped yet. "+
			"The call is called off, and the batch's events come again one at a time.")
	case s.Transaction != "":
		notes = append(notes, fmt.Sprintf("The program takes whole transactions, so this skips every event of %s "+
			"that a transaction handler would get. The event shown is only the first.", s.Transaction))
	case !s.Reported && d.hasLibrary():
		notes = append(notes, "No instance has named this event; it is the oldest that is not acknowledged. If the program crashes, "+
			"a later one may be the cause, so see its log first. A transaction handler would get the rest of this transaction without it.")
	case !s.Reported && d.NumAckPending > 1:
		notes = append(notes, fmt.Sprintf("It is the oldest of %d events that are not acknowledged. If the program takes several at once, "+
			"another may be the cause, so see its log first.", d.NumAckPending))
	}
	if !plan.Stuck.Reported && plan.Running {
		notes = append(notes, "A call that is working on it now may still finish.")
	}
	if d.keepsCopies() {
		notes = append(notes, "The consumer keeps copies, which then read their tables again. A row that still fails stops it again.")
	}
	return notes
}

// Skip passes over the event of a plan, or has its batch taken apart. It changes nothing unless the consumer still stands there.
func (c Client) Skip(ctx context.Context, plan api.SkipPlan) (api.ConsumerSkipped, error) {
	result := api.ConsumerSkipped{SkipPlan: plan}
	d, err := c.reload(ctx, plan.Consumer, plan.Created)
	if err != nil {
		return result, err
	}
	if err := d.requireStuckOn(plan.Stuck); err != nil {
		return result, err
	}
	sequence := plan.Stuck.Sequence
	if d.hasLibrary() {
		if err := c.orderSkip(ctx, d, plan.Stuck); err != nil || plan.Stuck.Batch > 0 {
			return result, err
		}
		// An instance that does it itself first calls off its attempt, so that the event cannot overtake a later one.
		if d.Held.Reported {
			d, err = c.awaitPassed(ctx, d, sequence)
		}
	}
	if err == nil && d.Next == sequence && !d.hasPassed(sequence) && d.Delivered.Stream >= sequence && plan.Stuck.Transaction == "" {
		d, err = c.acknowledge(ctx, d)
	}
	result.Passed = d.hasPassed(sequence)
	switch {
	case err != nil || result.Passed:
		return result, err
	case !d.hasLibrary():
		return result, refuse(api.ErrUnconfirmed, "NATS took the acknowledgement, but the consumer %s is not past event %d", d.Name, sequence)
	case d.Running:
		return result, refuse(api.ErrUnconfirmed, "the skip is stored, but no instance of %s has acted on it. "+
			"A call may be ignoring its cancellation; restart the instances", d.Name)
	}
	return result, nil
}

// hasPassed also goes by an instance's report of a later call, since the durable moves only at the end of a turn.
func (d durable) hasPassed(sequence uint64) bool {
	return d.Next > sequence || d.Held != nil && d.Held.Reported && d.Held.Sequence > sequence
}

func (d durable) requireStuckOn(s api.Stuck) error {
	if h := d.Held; h == nil || h.Sequence != s.Sequence || h.Transaction != s.Transaction || h.Batch != s.Batch {
		return refuse(api.ErrConflict, "the consumer %s is no longer stuck on event %d, so nothing was changed", d.Name, s.Sequence)
	}
	return nil
}

// orderSkip tells the durable's instances, present and future, to pass over an event, or to take a batch apart.
func (c Client) orderSkip(ctx context.Context, d durable, s api.Stuck) error {
	order, err := c.orderFor(ctx, d.stream, s)
	if err != nil {
		return err
	}
	return c.amend(ctx, d, func(now durable, config *jetstream.ConsumerConfig) error {
		order.AddTo(config)
		return now.requireStuckOn(s)
	})
}

func (c Client) orderFor(ctx context.Context, stream jetstream.Stream, s api.Stuck) (protocol.Skip, error) {
	if s.Batch > 0 {
		return protocol.Skip{Sequence: s.Sequence, Apart: true}, nil
	}
	msg, err := message(ctx, stream, s.Sequence)
	if err != nil {
		return protocol.Skip{}, err
	}
	order := protocol.Skip{Sequence: s.Sequence, ID: msg.Header.Get(event.HeaderID), Transaction: s.Transaction}
	if s.Transaction != "" {
		order.Through, err = c.afterTransaction(ctx, stream, msg)
	}
	return order, err
}

// afterTransaction returns a sequence by which the transaction of an event has ended.
func (c Client) afterTransaction(ctx context.Context, stream jetstream.Stream, first *jetstream.RawStreamMsg) (uint64, error) {
	last, err := stream.GetLastMsgForSubject(ctx, event.Subjects(c.Env))
	if err != nil {
		return 0, fmt.Errorf("read the stream's last event: %w", err)
	}
	var e event.Event
	if transactionOf(last) == transactionOf(first) && (json.Unmarshal(last.Data, &e) != nil || !e.Commit) {
		return 0, refuse(api.ErrConflict, "the transaction is still being published, so nothing was changed; try again when it is")
	}
	return last.Sequence, nil
}

// awaitPassed returns the durable once it is past a sequence, or has no instance, or has had obeyTimeout.
func (c Client) awaitPassed(ctx context.Context, d durable, sequence uint64) (durable, error) {
	deadline := time.Now().Add(obeyTimeout)
	for absences := 0; !d.hasPassed(sequence) && absences < gauge.MinAbsences && time.Now().Before(deadline); {
		if !wait.For(ctx, lookPause) {
			return d, ctx.Err()
		}
		var err error
		d, err = c.reload(ctx, d.Name, d.Created)
		if err != nil {
			return d, fmt.Errorf("the skip is stored, but not confirmed: %w", err)
		}
		absences++
		if d.Running {
			absences = 0
		}
	}
	return d, nil
}

// acknowledge acknowledges the durable's oldest pending message in its instances' stead, and returns the durable after that.
// NATS takes that from anyone, and goes by the stream sequence, so it cannot hit another message.
func (c Client) acknowledge(ctx context.Context, d durable) (durable, error) {
	sequence := d.Next
	if d.keepsCopies() {
		err := c.amend(ctx, d, func(_ durable, config *jetstream.ConsumerConfig) error {
			protocol.Distrust(config)
			return nil
		})
		if err != nil {
			return d, err
		}
	}
	subject := fmt.Sprintf("$JS.ACK.%s.%s.1.%d.%d.0.0", d.Stream, d.Name, sequence, d.AckFloor.Consumer+1)
	ctx, cancel := context.WithTimeout(ctx, c.JS.Options().DefaultTimeout)
	defer cancel()
	if _, err := c.JS.Conn().RequestWithContext(ctx, subject, []byte("+ACK")); err != nil {
		return d, fmt.Errorf("acknowledge event %d: %w", sequence, err)
	}
	return c.reload(ctx, d.Name, d.Created)
}

package worker

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/internal/replica/lifecycle"
	"github.com/binlogd/binlogd/internal/replica/observe"
	"github.com/binlogd/binlogd/internal/replica/peers"
	"github.com/binlogd/binlogd/internal/wait"
)

const (
	askEvery = 25 * time.Millisecond
	// askFullEvery is how often the leader is asked for its position too.
	askFullEvery = 5 * time.Second
	checkEvery   = 300 * time.Millisecond
	// A leader counts as frozen if it answers no question for firstChance, nor one more within secondChance.
	firstChance  = 800 * time.Millisecond
	secondChance = 300 * time.Millisecond
)

var errStuck = errors.New("its loop has stopped turning")

// leaderContact is what a replica has heard from one leader over one connection.
type leaderContact struct {
	leader     string
	reconnects uint64
	// checkedAt is when the stream was last checked, and fullAt when the leader was last asked for its position.
	checkedAt, fullAt time.Time
	answered          bool
	// roundTrip is how long the last answer took.
	roundTrip time.Duration
}

// watchLeader keeps in touch with the leader over NATS. It revokes the lease of one that is gone, frozen or stuck, so that
// a takeover need not wait for that to expire. A wrong guess costs only one handover, since the stream decides who writes.
func (w *Worker) watchLeader(ctx context.Context) {
	var contact leaderContact
	var evictedAt time.Time
	for wait.For(ctx, askEvery) {
		s := w.observer.State()
		leader := s.View.Leader
		if s.Term.Session == nil {
			leader = peers.AnyLeader
		}
		// After an outage of NATS the leader may simply be slower to come back.
		if reconnects := w.peers.Reconnects(); contact.leader != leader || contact.reconnects != reconnects {
			contact = leaderContact{leader: leader, reconnects: reconnects}
		}
		switch {
		case leader == "" || s.Elected:
		case s.Acting:
			w.lookForSuccessor(ctx, &contact)
		case leader == peers.AnyLeader:
			_ = w.askLeader(ctx, &contact, secondChance) // nobody may lead
		default:
			err := w.pressLeader(ctx, &contact)
			mayEvict := w.Config.Etcd.FastTakeover && contact.answered && time.Since(evictedAt) >= w.Config.Etcd.LeaseTTL
			if err != nil && mayEvict && w.evict(ctx, s, &contact) {
				evictedAt = time.Now()
			}
		}
	}
}

// pressLeader asks until the leader answers or firstChance is over. A question that a dying process has swallowed gets
// no answer at all, so the first waits are short.
func (w *Worker) pressLeader(ctx context.Context, c *leaderContact) error {
	left := firstChance
	for timeout := max(askEvery, 2*c.roundTrip); ; timeout *= 2 {
		if left < 3*timeout {
			return w.askLeader(ctx, c, left)
		}
		if err := w.askLeader(ctx, c, timeout); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		left -= timeout
	}
}

// askLeader asks for the leader's progress.
func (w *Worker) askLeader(ctx context.Context, c *leaderContact, timeout time.Duration) error {
	brief := time.Since(c.fullAt) < askFullEvery
	asked := time.Now()
	report, err := w.peers.AskReport(ctx, c.leader, brief, timeout)
	if err != nil {
		w.checkStream(ctx, c, err)
		return err
	}
	if !brief {
		c.fullAt = time.Now()
	}
	c.answered, c.roundTrip = true, time.Since(asked)
	w.observer.Hear(report)
	if report.Stuck {
		return errStuck
	}
	return nil
}

// checkStream makes it possible to ask, if err says that it is not.
func (w *Worker) checkStream(ctx context.Context, c *leaderContact, err error) {
	if errors.Is(err, peers.ErrNotAsked) && time.Since(c.checkedAt) > checkEvery {
		c.checkedAt = time.Now()
		w.peers.CheckStream(ctx, c.leader)
	}
}

// evict gives a leader that has failed to answer a second chance, and reports whether it then tried to revoke its lease.
//
// The checks of the stream show that NATS works for this replica, and that the leader has stored nothing meanwhile.
// NATS drops a dead process's subscriptions at once, and then says so without any wait.
func (w *Worker) evict(ctx context.Context, s observe.State, c *leaderContact) bool {
	before, reached := w.peers.CheckStream(ctx, c.leader)
	if !reached || !wait.For(ctx, askEvery/5) {
		return false
	}
	cause := w.askLeader(ctx, c, secondChance)
	if cause == nil || errors.Is(cause, peers.ErrNotAsked) {
		return false
	}
	after, reached := w.peers.CheckStream(ctx, c.leader)
	now := w.observer.State()
	if !reached || after != before || w.peers.Reconnects() != c.reconnects || now.View.Leader != c.leader || now.Self.Error != "" {
		return false
	}
	w.Log.Warn("the leader is gone or does nothing; revoking its lease", "leader", s.View.Members[c.leader].Node, "error", cause)
	if err := s.Term.Session.Evict(ctx, c.leader); err != nil {
		w.Log.Warn("its lease is left to expire", "error", err)
	}
	return true
}

// lookForSuccessor makes an acting leader leave the stream to an elected one that is ready for it.
func (w *Worker) lookForSuccessor(ctx context.Context, c *leaderContact) {
	report, err := w.peers.AskElected(ctx, secondChance/2)
	if err != nil || report.Leader == nil {
		w.checkStream(ctx, c, err)
		return
	}
	w.observer.Hear(report)
	if report.Leader.Contends {
		w.tell(ctx, func(m *lifecycle.Machine) { m.Contested(time.Now()) })
	}
}

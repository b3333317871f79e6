package worker

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/internal/replica/peers"
)

const (
	askEvery = 100 * time.Millisecond
	// askFullEvery is how often the leader is asked for its position too.
	askFullEvery = 5 * time.Second
	// goneAfter is how many times in a row NATS must say that the leader is not connected.
	goneAfter = 3
)

// leaderContact is what a standby has heard from one leader over one connection.
type leaderContact struct {
	leader     string
	reconnects uint64
	// checkedAt is when the stream was last checked, and fullAt when the leader was last asked for its position.
	checkedAt, fullAt time.Time
	answered          bool
	absences          int
}

// watchLeader revokes the lease of a leader whose process is gone, so that a takeover need not wait for it to expire.
//
// NATS drops a dead process's subscriptions at once, and then says that nobody listens. A wrong guess costs only one
// handover, since the stream decides who writes.
func (w *Worker) watchLeader(ctx context.Context) {
	ticker := time.NewTicker(askEvery)
	defer ticker.Stop()
	var contact leaderContact
	var evictedAt time.Time
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s := w.observer.State()
		leader := s.View.Leader
		// After an outage of NATS the leader may simply be slower to come back.
		if reconnects := w.peers.Reconnects(); contact.leader != leader || contact.reconnects != reconnects {
			contact = leaderContact{leader: leader, reconnects: reconnects}
		}
		if leader == "" || s.Leading() || !w.leaderIsGone(ctx, &contact) {
			continue
		}
		if !w.Config.Etcd.FastTakeover || time.Since(evictedAt) < w.Config.Etcd.LeaseTTL || !w.peers.CheckStream(ctx, leader) {
			continue
		}
		if now := w.observer.State(); now.View.Leader != leader || now.Self.Error != "" {
			continue
		}
		w.Log.Warn("the leader's process is gone; revoking its lease", "leader", s.View.Members[leader].Node)
		if err := s.Term.Session.Evict(ctx, leader); err != nil {
			w.Log.Warn("its lease is left to expire", "error", err)
		}
		evictedAt = time.Now()
	}
}

// leaderIsGone asks the leader for its progress. It reports whether a leader that has answered before is now absent.
func (w *Worker) leaderIsGone(ctx context.Context, c *leaderContact) bool {
	brief := time.Since(c.fullAt) < askFullEvery
	err := w.observer.AskLeader(ctx, c.leader, brief)
	if errors.Is(err, peers.ErrNotAsked) && time.Since(c.checkedAt) > 3*askEvery {
		c.checkedAt = time.Now()
		if w.peers.CheckStream(ctx, c.leader) {
			err = w.observer.AskLeader(ctx, c.leader, brief)
		}
	}
	if !brief && !errors.Is(err, peers.ErrNotAsked) {
		c.fullAt = time.Now()
	}
	c.answered = c.answered || err == nil
	if errors.Is(err, peers.ErrAbsent) {
		c.absences++
	} else {
		c.absences = 0
	}
	return c.answered && c.absences >= goneAfter
}

package worker

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/observe"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/internal/wait"
)

// retryAfter spaces the attempts at a write to etcd.
const retryAfter = 100 * time.Millisecond

// announce keeps this replica's entry in etcd up to date, until ctx ends.
func (w *Worker) announce(ctx context.Context) {
	var last announcement
	for w.observer.Await(ctx, last.isOutdated) && ctx.Err() == nil {
		s := w.observer.State()
		if s.Term.Session == nil {
			continue
		}
		if err := s.Term.Session.Announce(ctx, record.Encode(s.Self)); err != nil {
			wait.For(ctx, retryAfter)
			continue
		}
		last = announcement{session: s.Term.Session, self: s.Self, at: time.Now()}
	}
}

// recordHalts keeps etcd's record of a halt's beginning up to date, until ctx ends.
func (w *Worker) recordHalts(ctx context.Context) {
	var term store.Term
	var halt store.Halt
	isOutdated := func(s observe.State) bool {
		leader, led := s.Leader()
		term, halt = s.Term, s.View.HaltUnder(leader)
		// A leader of an earlier release knows nothing of the record, so its standbys keep it.
		responsible := s.Elected || led && term.Term != 0 && !leader.Answers
		return responsible && term.Session != nil && s.View.Unreadable == nil && halt != s.View.Halt
	}
	for w.observer.Await(ctx, isOutdated) && ctx.Err() == nil {
		pause := retryAfter // for the view to show the write
		if term.SaveHalt(ctx, halt) != nil {
			pause = time.Second
		}
		wait.For(ctx, pause)
	}
}

// announcement is what etcd was last told.
type announcement struct {
	session *election.Session
	self    store.Member
	at      time.Time
}

func (a announcement) isOutdated(s observe.State) bool {
	session, self := s.Term.Session, s.Self
	if session == nil {
		return false
	}
	// The wording of a fault can change with every attempt, and each write costs etcd a revision.
	if self.Error != "" && a.self.Error != "" && self.State != api.Halted && time.Since(a.at) < repeatAfter {
		self.Error = a.self.Error
	}
	if session != a.session || self != a.self {
		return true
	}
	// A lost reply, or a restore from a backup, can leave etcd with something other than it was last told.
	stored := s.View.Members[session.ID()]
	differs := stored.State != self.State || stored.AppliedRev != self.AppliedRev ||
		stored.Stuck != self.Stuck || stored.CanLead != self.CanLead || stored.Answer != self.Answer
	return differs && time.Since(a.at) > time.Second
}

package worker

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// posting is the loop's state, for other goroutines to read. Its maps are never changed.
type posting struct {
	self  store.Member
	view  store.View // without leader and members while there is no session
	term  store.Term // whose Session is nil while there is none
	peers *peers
	// joined stays set once the replica has seen the environment.
	joined bool
	// leaderless is when the environment last lost its leader.
	leaderless    time.Time
	turnedAt      time.Time // the loop's last sign of life
	leaderChanges uint64
	errors        map[fault.Component]uint64
	history       history
}

func (s posting) leading() bool {
	return s.term.Session != nil && s.view.Leader == s.term.Session.ID()
}

// board is where the loop posts its state.
type board struct {
	mu      sync.Mutex
	current posting
}

func newBoard() *board {
	now := time.Now()
	return &board{current: posting{
		self:       store.Member{Member: api.Member{State: api.Starting}, Since: now.UTC()},
		leaderless: now.UTC(), turnedAt: now,
		errors: map[fault.Component]uint64{fault.Source: 0, fault.Decode: 0, fault.NATS: 0, fault.Etcd: 0},
	}}
}

func (b *board) read() posting {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current
}

func (b *board) update(change func(*posting)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.current)
}

func (b *board) post(self store.Member, view store.View, term store.Term, peers *peers) {
	b.update(func(s *posting) {
		s.turnedAt = time.Now()
		if view.Leader == "" && s.view.Leader != "" {
			s.leaderless = s.turnedAt.UTC()
		}
		s.self, s.view, s.term, s.peers = self, view, term, peers
		s.joined = s.joined || len(view.Members) > 0
		if s.joined {
			s.noteChange(s.turnedAt)
		}
	})
}

func (b *board) countError(c fault.Component) {
	if c == "" {
		c = fault.Source
	}
	b.update(func(s *posting) {
		s.errors = maps.Clone(s.errors)
		s.errors[c]++
	})
}

// poll is how often the board is read by those who wait for a change.
const poll = 10 * time.Millisecond

// await reports whether the board met a condition before ctx ended.
func (b *board) await(ctx context.Context, met func(posting) bool) bool {
	ticker := time.NewTicker(poll)
	defer ticker.Stop()
	for !met(b.read()) {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// announce keeps this replica's entry in etcd up to date.
func (l *loop) announce(ctx context.Context) {
	var told posting
	var toldAt time.Time
	due := func(s posting) bool {
		if s.term.Session == nil {
			return false
		}
		// The wording of a fault can change with every attempt, and each write costs etcd a revision.
		if s.self.Error != "" && told.self.Error != "" && s.self.State != api.Halted && time.Since(toldAt) < repeatAfter {
			s.self.Error = told.self.Error
		}
		// A lost reply, or a restore from a backup, can leave etcd with something else than it was last told.
		stored := s.view.Members[s.term.Session.ID()]
		differs := stored.State != s.self.State || stored.AppliedRev != s.self.AppliedRev || stored.Stuck != s.self.Stuck || stored.CanLead != s.self.CanLead
		return s.term.Session != told.term.Session || s.self != told.self || differs && time.Since(toldAt) > time.Second
	}
	for l.board.await(ctx, due) && ctx.Err() == nil {
		s := l.board.read()
		if s.term.Session == nil {
			continue
		}
		if err := s.term.Session.Announce(ctx, record.Encode(s.self)); err != nil {
			retryAt := time.Now().Add(10 * poll)
			l.board.await(ctx, func(posting) bool { return time.Now().After(retryAt) })
			continue
		}
		told, toldAt = s, time.Now()
	}
}

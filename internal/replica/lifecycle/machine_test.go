package lifecycle_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/sink"
)

// script steps through the cases that the simulation meets seldom or never.
type script struct {
	*testing.T
	*lifecycle.Machine
	now  time.Time
	view store.View
}

// elected returns a replica that has started its first run.
func elected(t *testing.T, orders record.Control) *script {
	s := &script{T: t, now: time.Unix(1_800_000_000, 0), view: store.View{Leader: "a", Term: 7, Control: orders}}
	s.Machine = lifecycle.New(s.now)
	s.join("a")
	s.expect(lifecycle.Start)
	return s
}

func (s *script) join(id string) {
	s.expect(lifecycle.Join)
	s.Joined(id)
	s.Observe(s.now, s.view)
}

func (s *script) expect(want lifecycle.Action) {
	s.Helper()
	if d := s.Next(s.now); d.Action != want {
		s.Fatalf("decided %q (%s), want %q", d.Action, d.Why, want)
	}
}

// until returns how long the replica waits before it decides on want.
func (s *script) until(want lifecycle.Action) time.Duration {
	s.Helper()
	for d := time.Duration(0); d < time.Minute; d, s.now = d+5*ms, s.now.Add(5*ms) {
		if got := s.Next(s.now).Action; got == want {
			return d
		} else if got != lifecycle.Wait {
			s.Fatalf("decided %q, want %q", got, want)
		}
	}
	s.Fatalf("never decided %q", want)
	return 0
}

func (s *script) is(state api.State, problem error) {
	s.Helper()
	if m, err := s.Member(); m.State != state || !errors.Is(err, problem) {
		s.Fatalf("is %s (%v), want %s (%v)", m.State, err, state, problem)
	}
}

func TestRetriesSlowDownToOneASecond(t *testing.T) {
	s := elected(t, record.Control{})
	var pauses []time.Duration
	for range 80 {
		_ = s.RunEnded(s.now, fault.Unreachable(fault.Source, errTimeout))
		pauses = append(pauses, s.until(lifecycle.Start))
	}
	if !slices.IsSorted(pauses) || pauses[0] != 25*ms || pauses[79] != time.Second {
		t.Errorf("paused for %v", pauses)
	}
}

func TestHaltStandsUntilARunGetsPastIt(t *testing.T) {
	s := elected(t, record.Control{})
	halt := fault.Halt(fault.Source, "purged")
	_ = s.RunEnded(s.now, halt)
	if d := s.until(lifecycle.Start); d != 5*time.Second {
		t.Errorf("retried after %v", d)
	}
	s.is(api.Halted, halt)

	_ = s.RunEnded(s.now, halt)
	s.view.Control.Rev++ // a connect
	s.Observe(s.now, s.view)
	s.expect(lifecycle.Start)
	s.RunLive(s.now)
	s.is(api.Streaming, nil)
}

func TestUnreadableStreamIsLeftToOthersWithItsCause(t *testing.T) {
	s := elected(t, record.Control{})
	_ = s.RunEnded(s.now, fault.In(fault.NATS, fmt.Errorf("message 9: %w", record.ErrUnreadable)))
	s.expect(lifecycle.Resign)
	s.Lost(s.now, errNoSession)
	s.view = store.View{}
	s.join("a2")
	s.is(api.Halted, record.ErrUnreadable)
	s.expect(lifecycle.Wait)

	s.view.Control.Rev++
	s.Observe(s.now, s.view)
	s.expect(lifecycle.Campaign)
}

func TestUnreadableEtcdEndsTheRunAndTheTerm(t *testing.T) {
	s := elected(t, record.Control{})
	s.view.Unreadable = record.ErrUnreadable
	s.Observe(s.now, s.view)
	s.is(api.Halted, record.ErrUnreadable)
	s.expect(lifecycle.Abort)
	_ = s.RunEnded(s.now, errAborted)
	s.expect(lifecycle.Resign)
}

func TestDisconnectIsConfirmedWithoutARecordOnlyIfNATSFails(t *testing.T) {
	for _, c := range []struct {
		err        error
		appliedRev int64
	}{
		{fault.Unreachable(fault.NATS, errTimeout), 5},
		{fault.In(fault.NATS, sink.ErrFull), 5},
		{fault.Halt(fault.NATS, "%w", record.ErrLost), 5},
		{fault.In(fault.NATS, sink.ErrFenced), 0},
		{fault.In(fault.Etcd, errTimeout), 0},
	} {
		s := elected(t, record.Control{Rev: 5, Disconnect: &api.Disconnect{}})
		_ = s.RunEnded(s.now, c.err)
		if m, _ := s.Member(); m.AppliedRev != c.appliedRev {
			t.Errorf("after %q, applied %d, want %d", c.err, m.AppliedRev, c.appliedRev)
		}
	}
}

func TestTermThatABackupBringsBackIsGivenUp(t *testing.T) {
	s := elected(t, record.Control{})
	_ = s.RunEnded(s.now, nil)
	s.HandedOver(s.now, s.view.Term)
	s.Observe(s.now, s.view)
	s.is(api.Standby, nil)
	if d := s.until(lifecycle.Resign); d == 0 {
		t.Error("resigned before the next view could arrive")
	}
}

func TestAStuckLeaderHandsOverToTheNextAbleStandbyInTheRing(t *testing.T) {
	for self, want := range map[string]string{"a": "b", "b": "c", "c": "a"} {
		ready := store.Member{CanLead: true}
		ready.State = api.Standby
		s := &script{T: t, now: time.Unix(1_800_000_000, 0), view: store.View{Leader: self, Term: 7}}
		s.view.Members = map[string]store.Member{"a": ready, "b": ready, "c": ready}
		s.view.Members[self] = store.Member{Stuck: true}
		s.Machine = lifecycle.New(s.now)
		s.join(self)
		s.expect(lifecycle.Start)
		_ = s.RunEnded(s.now, fault.Unreachable(fault.Source, errTimeout))
		s.Observe(s.now, s.view)
		if d := s.Next(s.now.Add(time.Minute)); d.Action != lifecycle.HandOver || d.To != want {
			t.Errorf("%s decided %q to %q, want a handover to %s", self, d.Action, d.To, want)
		}
	}
}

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
	s.Machine = lifecycle.New(s.now, patience)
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
		{fault.Unreachable(fault.NATS, errTimeout), 0}, // an acting leader may still reach it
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

func TestLeaderThatHasWrittenConfirmsADisconnectWithoutNATS(t *testing.T) {
	s := elected(t, record.Control{})
	s.RunLive(s.now)
	_ = s.RunEnded(s.now, fault.Unreachable(fault.NATS, errTimeout))
	s.view.Control = record.Control{Rev: 5, Disconnect: &api.Disconnect{}}
	s.Observe(s.now, s.view)
	s.expect(lifecycle.Start)
	_ = s.RunEnded(s.now, fault.Unreachable(fault.NATS, errTimeout))
	if m, _ := s.Member(); m.AppliedRev != 5 {
		t.Errorf("applied %d, want 5", m.AppliedRev)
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
		s.Machine = lifecycle.New(s.now, patience)
		s.join(self)
		s.expect(lifecycle.Start)
		_ = s.RunEnded(s.now, fault.Unreachable(fault.Source, errTimeout))
		s.Observe(s.now, s.view)
		if d := s.Next(s.now.Add(time.Minute)); d.Action != lifecycle.HandOver || d.To != want {
			t.Errorf("%s decided %q to %q, want a handover to %s", self, d.Action, d.To, want)
		}
	}
}

func standby(selection, profile string) store.Member {
	return store.Member{Member: api.Member{State: api.Standby}, Selection: selection, Profile: profile, CanLead: true}
}

// among returns the replica a in an environment that has last published the selection "wide".
func among(t *testing.T, leader string, members map[string]store.Member) *script {
	s := &script{T: t, now: time.Unix(1_800_000_000, 0)}
	s.view = store.View{Leader: leader, Members: members, Checkpoint: &record.Checkpoint{Record: record.Record{Selection: "wide"}}}
	if leader != "" {
		s.view.Term = 7
	}
	s.Machine = lifecycle.New(s.now, patience)
	s.join("a")
	return s
}

func TestAReplicaThatWouldChangeTheSelectionCampaignsLast(t *testing.T) {
	for _, c := range []struct {
		own, other string
		want       time.Duration
	}{{"wide", "narrow", 0}, {"narrow", "wide", 500 * ms}, {"narrow", "narrow", 0}} {
		s := among(t, "", map[string]store.Member{"a": standby(c.own, "p"), "b": standby(c.other, "q")})
		if got := s.until(lifecycle.Campaign); got != c.want {
			t.Errorf("with %s beside %s, it waits %v, want %v", c.own, c.other, got, c.want)
		}
	}
}

func TestAHaltGoesOnlyToAStandbyWhoseSettingsAreUntried(t *testing.T) {
	for _, c := range []struct {
		name    string
		standby store.Member
		halted  bool // it has led, and halted too
		want    lifecycle.Action
	}{
		{"other settings", standby("wide", "q"), false, lifecycle.HandOver},
		{"the same settings", standby("wide", "p"), false, lifecycle.Start},
		{"settings that have failed", standby("wide", "q"), true, lifecycle.Start},
		{"settings that could leave the cause out", standby("narrow", "q"), false, lifecycle.Start},
	} {
		members := map[string]store.Member{"a": standby("wide", "p"), "b": c.standby}
		s := among(t, "a", members)
		if c.halted {
			halted := c.standby
			halted.State = api.Halted
			s.Observe(s.now, store.View{Leader: "b", Term: 6, Members: map[string]store.Member{"a": members["a"], "b": halted}})
			s.Observe(s.now, s.view)
		}
		s.expect(lifecycle.Start)
		_ = s.RunEnded(s.now, fault.Halt(fault.Source, "purged"))
		s.Observe(s.now, s.view)
		if d := s.Next(s.now.Add(time.Minute)); d.Action != c.want {
			t.Errorf("beside %s, it decides %q, want %q", c.name, d.Action, c.want)
		}
	}
}

func TestPatienceDoublesWithEachStallAndIgnoresAFreeze(t *testing.T) {
	s := elected(t, record.Control{})
	s.now = s.now.Add(time.Hour)
	s.Watch(s.now, false)
	s.expect(lifecycle.Wait)
	s.Watch(s.now, true)
	for _, want := range []time.Duration{patience, 2 * patience, 4 * patience} {
		began := s.now
		for s.Next(s.now).Action != lifecycle.Abort && s.now.Sub(began) < time.Minute {
			s.now = s.now.Add(100 * ms)
			s.Watch(s.now, false)
		}
		if got := s.now.Sub(began); got != want {
			t.Errorf("a run that does not move is ended after %v, want %v", got, want)
		}
		if err := s.RunEnded(s.now, errAborted); !fault.Of(err).Local {
			t.Errorf("a stall gives %v, which no standby would be asked about", err)
		}
		s.until(lifecycle.Start)
	}
}

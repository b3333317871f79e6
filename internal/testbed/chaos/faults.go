package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/wait"
)

// kind is one way of breaking things.
type kind struct {
	name string
	// weight is how often the kind occurs in each round. Slow kinds have a low one.
	weight int
	// A fault lasts for a random time from least to most.
	least, most time.Duration
	// on names the service that is broken, or whose link is.
	on service
	// needs returns the lock of what a fault must have to itself. It may be nil.
	needs func(*fault) *sync.Mutex
	// shared is set for a fault that has no one replica as its victim.
	shared bool
	// alone is set for a fault that must meet a streaming leader and end before the next begins.
	alone bool
	// do breaks something, mends it, and reports whether the fault took effect.
	do func(*fault, rig.T) bool
}

// fault is one occurrence of a kind.
type fault struct {
	*kind
	*cluster
	victim *replica
	length time.Duration
}

const lateBatch = "late batch from a deposed leader"

// newRound returns every kind as many times as its weight says. The faults
// are taken round by round, so that even a short run has all the kinds.
func newRound() []*kind {
	const ms = time.Millisecond
	process := func(f *fault) *sync.Mutex { return &f.victim.busy }
	link := func(f *fault) *sync.Mutex { return &f.link().busy }
	server := func(f *fault) *sync.Mutex { return &f.servers[f.on].busy }
	kinds := []*kind{
		{name: "kill -9", weight: 5, most: 300 * ms, needs: process, do: (*fault).kill},
		{name: "SIGTERM", weight: 5, most: 300 * ms, needs: process, do: (*fault).sigterm},
		{name: "short freeze", weight: 3, least: 20 * ms, most: 500 * ms, needs: process, do: (*fault).freeze},
		{name: "freeze past the lease", weight: 1, least: leaseTTL + 600*ms, most: leaseTTL + 1200*ms, needs: process, do: (*fault).freeze},
		{name: "freeze, woken under a successor", weight: 3, most: 100 * ms, needs: process, do: (*fault).wakeDeposed},
		{name: lateBatch, weight: 4, least: 60 * ms, most: 150 * ms, on: toNATS, needs: link, alone: true, do: (*fault).deliverLate},
		{name: restoreName, weight: 1, least: 200 * ms, most: 800 * ms, needs: process, alone: true, do: (*fault).restore},
		{name: "lease revoked", weight: 4, do: (*fault).revokeLease},
		{name: "switchover", weight: 5, shared: true, do: (*fault).switchover},
		{name: "disconnect and connect", weight: 2, most: 200 * ms, needs: process, shared: true, do: (*fault).disconnect},
		{name: "dump thread killed", weight: 3, shared: true, do: (*fault).killDumps},
		{name: "binlog rotated", weight: 3, shared: true, do: (*fault).rotate},
	}
	for s := range services {
		kinds = append(kinds,
			&kind{name: fmt.Sprint(s, " link cut"), weight: 2, on: s, needs: link, do: (*fault).cut},
			&kind{name: fmt.Sprint(s, " link refused"), weight: 1, most: 600 * ms, on: s, needs: link, do: (*fault).refuse},
			&kind{name: fmt.Sprint(s, " link black-holed"), weight: 1, least: 100 * ms,
				most: leaseTTL + 500*ms, on: s, needs: link, do: (*fault).blackHole},
			&kind{name: fmt.Sprint(s, " link delayed"), weight: 2, least: 200 * ms, most: 1500 * ms, on: s, needs: link, do: (*fault).delay},
			&kind{name: fmt.Sprint(s, " killed or restarted"), weight: 1, most: 200 * ms, on: s, needs: server, shared: true, do: (*fault).restart})
	}
	var round []*kind
	for _, k := range kinds {
		for range k.weight {
			round = append(round, k)
		}
	}
	return round
}

func (f *fault) link() *link { return &f.victim.links[f.on] }

func (f *fault) hold(t rig.T) { wait.For(t.Context(), f.length) }

func (f *fault) kill(t rig.T) bool {
	f.victim.Kill(t)
	f.hold(t)
	f.victim.Start(t)
	return true
}

func (f *fault) sigterm(t rig.T) bool {
	f.victim.terminate(t)
	f.hold(t)
	f.victim.Start(t)
	return true
}

func (f *fault) freeze(t rig.T) bool {
	f.victim.Freeze(t)
	f.hold(t)
	f.victim.Thaw(t)
	return true
}

// depose revokes the victim's lease, and reports whether another replica then began to write.
func (f *fault) depose(ctx context.Context) bool {
	return f.revoke(ctx, f.victim) && within(ctx, leaseTTL, func() bool { return f.observer.traffic().writer != f.victim.Node })
}

// wakeDeposed thaws a leader whose own clock says that its lease still holds.
func (f *fault) wakeDeposed(t rig.T) bool {
	f.victim.Freeze(t)
	defer f.victim.Thaw(t)
	deposed := f.depose(t.Context())
	f.hold(t)
	return deposed
}

// deliverLate keeps a leader's batch in the proxy until a successor has
// published the same events. Nothing but the stream's check of the expected
// sequence can then keep it out. It reports whether the batch did reach NATS.
func (f *fault) deliverLate(t rig.T) bool {
	f.link().BlackHole()
	f.hold(t)
	before := f.observer.traffic()
	overtaken := f.depose(t.Context()) && within(t.Context(), timeout, func() bool { return f.observer.traffic().events > before.events })
	before = f.observer.traffic()
	f.link().Heal(t)
	return overtaken && within(t.Context(), 300*time.Millisecond, func() bool { return f.observer.traffic().repeats > before.repeats })
}

func (f *fault) revokeLease(t rig.T) bool { return f.revoke(t.Context(), f.victim) }

// switchover gives up early, since another fault may have taken the successor away.
func (f *fault) switchover(t rig.T) bool {
	ctx, cancel := context.WithTimeout(t.Context(), leaseTTL)
	defer cancel()
	return f.victim.order(ctx, "/v1/switchover", "")
}

// disconnect keeps other faults off its victim, which might otherwise sit frozen on the order until after the connect.
func (f *fault) disconnect(t rig.T) bool {
	confirmed := f.victim.order(t.Context(), "/v1/disconnect", `{"reason": "chaos"}`)
	f.hold(t)
	turn := 0
	if !within(t.Context(), recovery, func() bool {
		turn++
		return f.replicas[turn%len(f.replicas)].order(t.Context(), "/v1/connect", "")
	}) {
		t.Fatalf("no replica confirmed a connect within %v", recovery)
	}
	return confirmed
}

func (f *fault) killDumps(t rig.T) (killed bool) {
	rows, err := f.mysql.DB.QueryContext(t.Context(), "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
	if err != nil {
		return false
	}
	defer rows.Close()
	for rows.Next() {
		var id int64
		must(t, "list the dump threads", rows.Scan(&id))
		if _, err := f.mysql.DB.ExecContext(t.Context(), "KILL ?", id); err == nil {
			killed = true
		}
	}
	return killed && rows.Err() == nil
}

func (f *fault) rotate(t rig.T) bool {
	_, err := f.mysql.DB.ExecContext(t.Context(), "FLUSH BINARY LOGS")
	return err == nil
}

func (f *fault) cut(rig.T) bool {
	f.link().Cut()
	return true
}

func (f *fault) refuse(t rig.T) bool {
	f.link().Refuse()
	return f.mendLink(t)
}

func (f *fault) blackHole(t rig.T) bool {
	f.link().BlackHole()
	return f.mendLink(t)
}

func (f *fault) delay(t rig.T) bool {
	f.link().Delay(f.length / 20)
	return f.mendLink(t)
}

func (f *fault) mendLink(t rig.T) bool {
	f.hold(t)
	f.link().Heal(t)
	return true
}

// restart takes a server down and starts it again. It alternates between kill -9 and SIGTERM.
func (f *fault) restart(t rig.T) bool {
	s := &f.servers[f.on]
	s.killed = !s.killed
	if s.killed {
		s.Kill(t)
	} else {
		s.Stop(t)
	}
	f.hold(t)
	s.Start(t)
	return true
}

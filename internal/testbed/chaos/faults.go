package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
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
	// consumer is set for a fault whose victim is a consumer.
	consumer bool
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
	// client is the victim, or the consumer that stands in its place.
	client *client
	length time.Duration
	random *rand.Rand
	// detail says what the fault chose, for the list of faults.
	detail string
}

const lateBatch = "late batch from a deposed leader"

// essential names the faults that make checks of their own. A run must have had each.
func essential() []string { return []string{lateBatch, restoreName, loneOutage, ordersInOutage} }

const ms = time.Millisecond

func needsProcess(f *fault) *sync.Mutex { return &f.client.busy }
func needsLink(f *fault) *sync.Mutex    { return &f.link().busy }
func needsServer(f *fault) *sync.Mutex  { return &f.server().busy }

// newRound returns every kind as many times as its weight says. The faults
// are taken round by round, so that even a short run has all the kinds.
func newRound() []*kind {
	var round []*kind
	for _, k := range slices.Concat(
		replicaKinds(), consumerKinds(),
		linkKinds("MySQL", toMySQL), linkKinds("NATS", toNATS), linkKinds("etcd", toEtcd),
		nodeKinds(toNATS), nodeKinds(toEtcd), outageKinds(),
	) {
		for range k.weight {
			round = append(round, k)
		}
	}
	return round
}

func replicaKinds() []*kind {
	return []*kind{
		{name: "kill -9", weight: 5, most: 300 * ms, needs: needsProcess, do: (*fault).kill},
		{name: "SIGTERM", weight: 4, most: 300 * ms, needs: needsProcess, do: (*fault).sigterm},
		{name: "short freeze", weight: 3, least: 20 * ms, most: 500 * ms, needs: needsProcess, do: (*fault).freeze},
		{name: "freeze past the lease", weight: 1, least: leaseTTL + 600*ms, most: leaseTTL + 1200*ms, needs: needsProcess, do: (*fault).freeze},
		{name: "freeze, woken under a successor", weight: 3, most: 100 * ms, needs: needsProcess, do: (*fault).wakeDeposed},
		{name: lateBatch, weight: 2, least: 60 * ms, most: 150 * ms, on: toNATS, needs: needsLink, alone: true, do: (*fault).deliverLate},
		{name: restoreName, weight: 1, least: 200 * ms, most: 800 * ms, needs: needsProcess, alone: true, do: (*fault).restore},
		{name: "lease revoked", weight: 4, do: (*fault).revokeLease},
		{name: "switchover", weight: 4, shared: true, do: (*fault).switchover},
		{name: "disconnect and connect", weight: 2, most: 200 * ms, needs: needsProcess, shared: true, do: (*fault).disconnect},
		{name: "dump thread killed", weight: 2, shared: true, do: (*fault).killDumps},
		{name: "binlog rotated", weight: 2, shared: true, do: (*fault).rotate},
	}
}

func consumerKinds() []*kind {
	kinds := append([]*kind{
		{name: "consumer killed", weight: 1, most: 300 * ms, needs: needsProcess, do: (*fault).kill},
		{name: "consumer stopped", weight: 1, most: 300 * ms, needs: needsProcess, do: (*fault).sigterm},
		{name: "consumer frozen", weight: 1, least: ackWait / 4, most: 2 * ackWait, needs: needsProcess, do: (*fault).freeze},
	}, linkKinds("consumer's", toNATS)...)
	for _, k := range kinds {
		k.consumer = true
	}
	return kinds
}

func linkKinds(name string, s service) []*kind {
	kinds := []*kind{
		{name: "cut", weight: 2, do: (*fault).cut},
		{name: "refused", weight: 1, most: 600 * ms, do: (*fault).refuse},
		{name: "black-holed", weight: 1, least: 100 * ms, most: leaseTTL + 1500*ms, do: block(rig.BothWays)},
		{name: "carries no requests", weight: 1, least: 100 * ms, most: leaseTTL + 1500*ms, do: block(rig.ToServer)},
		{name: "carries no replies", weight: 1, least: 100 * ms, most: leaseTTL + 1500*ms, do: block(rig.ToClient)},
		{name: "delayed", weight: 1, least: 200 * ms, most: 1500 * ms, do: (*fault).delay},
	}
	for _, k := range kinds {
		k.name, k.on, k.needs = name+" link "+k.name, s, needsLink
	}
	return kinds
}

func (f *fault) link() *link { return &f.client.links[f.on] }

func (f *fault) server() *server { return &f.servers[f.on] }

func (f *fault) hold(t rig.T) { wait.For(t.Context(), f.length) }

func (f *fault) kill(t rig.T) bool {
	f.client.process.Kill(t)
	return f.revive(t)
}

func (f *fault) sigterm(t rig.T) bool {
	f.client.terminate(t)
	return f.revive(t)
}

func (f *fault) revive(t rig.T) bool {
	f.hold(t)
	if f.consumer {
		restartConsumer(t, f.client.process)
	} else {
		f.victim.Start(t)
	}
	return true
}

func (f *fault) freeze(t rig.T) bool { return f.freezeProcess(t, f.client.process) }

func (f *fault) freezeProcess(t rig.T, p *rig.Process) bool {
	p.Freeze(t)
	f.hold(t)
	p.Thaw(t)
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
	f.link().each((*rig.Proxy).BlackHole)
	f.hold(t)
	before := f.observer.traffic()
	overtaken := f.depose(t.Context()) && within(t.Context(), timeout, func() bool { return f.observer.traffic().events > before.events })
	before = f.observer.traffic()
	f.link().heal(t)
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
	f.insist(t, 0, "/v1/connect", "")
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

// proxies chooses those of the link that a fault breaks: mostly all, and otherwise those to some nodes.
func (f *fault) proxies() *link {
	all := f.link().proxies
	order := f.random.Perm(len(all))
	if f.random.IntN(3) == 0 {
		order = order[:max(1, f.random.IntN(len(all)))]
	}
	f.detail = fmt.Sprint("nodes=", order)
	chosen := &link{}
	for _, i := range order {
		chosen.proxies = append(chosen.proxies, all[i])
	}
	return chosen
}

func (f *fault) cut(rig.T) bool {
	f.proxies().each((*rig.Proxy).Cut)
	return true
}

func (f *fault) refuse(t rig.T) bool { return f.breakLink(t, (*rig.Proxy).Refuse) }

func block(d rig.Direction) func(*fault, rig.T) bool {
	return func(f *fault, t rig.T) bool { return f.breakLink(t, func(p *rig.Proxy) { p.Block(d) }) }
}

func (f *fault) delay(t rig.T) bool {
	return f.breakLink(t, func(p *rig.Proxy) { p.Delay(f.length / 20) })
}

func (f *fault) breakLink(t rig.T, how func(*rig.Proxy)) bool {
	f.proxies().each(how)
	f.hold(t)
	f.link().heal(t)
	return true
}

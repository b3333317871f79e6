package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	loneOutage     = "etcd down, and nothing else"
	ordersInOutage = "orders while etcd is down"
)

// nodeKinds are the faults of one node of a cluster.
func nodeKinds(s service) []*kind {
	// The longer faults outlast an election, which NATS begins after 4 to 9 s.
	most := 2 * time.Second
	if s == toNATS {
		most = 6 * time.Second
	}
	kinds := []*kind{
		{name: "node killed", most: 500 * ms, do: (*fault).killNode},
		{name: "node restarted", do: (*fault).restartNode},
		{name: "node frozen", least: 100 * ms, most: most, do: (*fault).freezeNode},
		{name: "nodes partitioned", least: 100 * ms, most: most, do: (*fault).partition},
		{name: "nodes partitioned one way", least: 100 * ms, most: most, do: (*fault).partitionOneWay},
	}
	for _, k := range kinds {
		k.name, k.weight, k.on, k.needs, k.shared = fmt.Sprint(s, " ", k.name), 1, s, needsServer, true
	}
	return kinds
}

// outageKinds are the faults of a whole service.
func outageKinds() []*kind {
	kinds := []*kind{
		{name: "MySQL killed or restarted", weight: 1, most: 200 * ms, on: toMySQL, do: (*fault).restartMySQL},
		{name: "NATS restarted", weight: 1, most: 200 * ms, on: toNATS, do: (*fault).restartNATS},
		{name: "etcd down briefly", weight: 1, most: leaseTTL / 2, on: toEtcd, do: (*fault).outage},
		{name: "etcd down past the lease", weight: 1, least: leaseTTL, most: 3 * leaseTTL, on: toEtcd, do: (*fault).outage},
		{name: loneOutage, weight: 1, least: leaseTTL, most: leaseTTL + 500*ms, on: toEtcd, alone: true, do: (*fault).streamThroughOutage},
		{name: ordersInOutage, weight: 1, most: leaseTTL, on: toEtcd, alone: true, do: (*fault).orderInOutage},
	}
	for _, k := range kinds {
		k.needs, k.shared = needsServer, true
	}
	return kinds
}

func (f *fault) coin() bool { return f.random.IntN(2) == 0 }

// pickNode returns any node, or the one that leads etcd or the stream.
func (f *fault) pickNode(t rig.T) int {
	nodes := f.server().nodes
	i := f.random.IntN(len(nodes))
	if f.random.IntN(4) == 0 {
		// The connection goes with this scope.
		attempt(t, func(t rig.T) {
			if f.on == toEtcd {
				i = slices.Index(nodes, f.etcdServers.Leader(t))
			} else {
				i = slices.Index(nodes, f.natsServers.StreamLeader(t, event.StreamName(envName)))
			}
		})
	}
	f.detail = fmt.Sprint("node=", i)
	return i
}

func (f *fault) killNode(t rig.T) bool {
	f.server().nodes[f.pickNode(t)].Kill(t)
	return f.startNodes(t)
}

func (f *fault) restartNode(t rig.T) bool {
	f.server().nodes[f.pickNode(t)].Stop(t)
	return f.startNodes(t)
}

// startNodes returns once all nodes are well, so that the next fault of a node meets a whole cluster.
func (f *fault) startNodes(t rig.T) bool {
	f.hold(t)
	f.server().nodes.Start(t)
	return true
}

func (f *fault) freezeNode(t rig.T) bool {
	return f.freezeProcess(t, f.server().nodes[f.pickNode(t)].Process)
}

func (f *fault) partition(t rig.T) bool { return f.separate(t, true, true) }

func (f *fault) partitionOneWay(t rig.T) bool {
	mute := f.coin()
	return f.separate(t, mute, !mute)
}

// separate keeps a node from being heard by, or from hearing, one of the others or both.
func (f *fault) separate(t rig.T, mute, deaf bool) bool {
	mesh, node := f.server().mesh, f.pickNode(t)
	others := slices.DeleteFunc(f.random.Perm(len(mesh)), func(i int) bool { return i == node })
	if f.coin() {
		others = others[:1]
	}
	f.detail += fmt.Sprintf(" others=%v mute=%t deaf=%t", others, mute, deaf)
	for _, other := range others {
		if mute {
			mesh.Block(node, other)
		}
		if deaf {
			mesh.Block(other, node)
		}
	}
	f.hold(t)
	mesh.Heal(t)
	return true
}

func (f *fault) restartMySQL(t rig.T) bool {
	if f.coin() {
		f.mysql.Kill(t)
	} else {
		f.mysql.Stop(t)
	}
	return f.startNodes(t)
}

// restartNATS uses SIGTERM. JetStream acknowledges before it syncs, so it promises nothing if a majority dies at once.
func (f *fault) restartNATS(t rig.T) bool {
	f.server().nodes.Stop(t)
	return f.startNodes(t)
}

// withoutEtcd kills or freezes a majority of etcd's nodes, or all, for the fault's length and then for as long as during takes.
func (f *fault) withoutEtcd(t rig.T, during func()) {
	nodes, frozen := f.server().nodes, f.coin()
	down := f.random.Perm(len(nodes))
	if f.random.IntN(3) == 0 {
		down = down[1:]
	}
	f.detail = fmt.Sprintf("nodes=%v frozen=%t", down, frozen)
	defer nodes.Start(t)
	for _, i := range down {
		if frozen {
			nodes[i].Freeze(t)
			defer nodes[i].Thaw(t)
		} else {
			nodes[i].Kill(t)
		}
	}
	f.hold(t)
	during()
}

func (f *fault) outage(t rig.T) bool {
	f.withoutEtcd(t, func() {})
	return true
}

// streamThroughOutage keeps etcd down until the stream has a change that was made after the lease ran out.
func (f *fault) streamThroughOutage(t rig.T) bool {
	f.withoutEtcd(t, func() { f.awaitNewChange(t, "while etcd was down") })
	return true
}

// orderInOutage disconnects while etcd is down. It connects either then too, or once the order has outlasted etcd's return.
func (f *fault) orderInOutage(t rig.T) bool {
	outlast := f.coin()
	f.withoutEtcd(t, func() {
		f.insist(t, f.random.IntN(len(f.replicas)), "/v1/disconnect", `{"reason": "chaos"}`)
		if !outlast {
			f.insist(t, f.random.IntN(len(f.replicas)), "/v1/connect", "")
			f.awaitNewChange(t, "after a connect while etcd was down")
		}
	})
	if !outlast {
		return true
	}
	events := f.stream.Count(t)
	for _, r := range f.replicas {
		r.AwaitStatus(t, "see all members again, and the order that was given without etcd", func(s api.Status) bool {
			_, leader := f.leases(t.Context())
			return leader != "" && len(s.Members) == len(f.replicas) && s.EnvState == api.Disconnected
		})
	}
	if n := f.stream.Count(t) - events; n > 0 {
		t.Errorf("%d events were published when etcd returned, in spite of a disconnect", n)
	}
	f.insist(t, f.random.IntN(len(f.replicas)), "/v1/connect", "")
	return true
}

// awaitNewChange waits until the stream has a change that is committed from now on.
func (c *cluster) awaitNewChange(t rig.T, when string) {
	now := time.Now()
	if err := rig.Run(t.Context(), func(t rig.T) {
		c.stream.AwaitLast(t, database, "accounts", event.Update, func(e event.Event) bool { return e.Time.After(now) })
	}); err != nil {
		t.Fatalf("nothing was published %s: %v", when, err)
	}
}

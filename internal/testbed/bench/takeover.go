package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/wait"
)

const (
	// defaultLease is etcd.lease_ttl when it is not set.
	defaultLease = 5 * time.Second
	// writerPause gives a few hundred rows a second.
	writerPause = 5 * time.Millisecond
	// beforeFault is how long a pair of replicas runs undisturbed.
	beforeFault = time.Second
	// afterFault is how long the stream is watched once it moves again.
	afterFault = 500 * time.Millisecond
)

// member is a replica and, if its scenario needs them, its proxies to all servers.
type member struct {
	*rig.Replica
	links []*rig.Proxy
}

// scenario is one way for a leader to go.
type scenario struct {
	name string
	// stays is set for the control, in which the leader stays.
	stays bool
	// proxied is set only where it is needed, since a proxy adds latency.
	proxied      bool
	inject, mend func(rig.T, member)
}

func scenarios() []scenario {
	nothing := func(rig.T, member) {}
	start := func(t rig.T, m member) { m.Start(t) }
	return []scenario{
		{name: "no fault", stays: true, inject: nothing, mend: nothing},
		{name: "SIGTERM", inject: func(t rig.T, m member) { m.Stop(t) }, mend: start},
		{name: "switchover", inject: func(t rig.T, m member) { m.Post(t, "/v1/switchover", "") }, mend: nothing},
		{name: "kill -9", inject: func(t rig.T, m member) { m.Kill(t) }, mend: start},
		{name: "frozen", inject: func(t rig.T, m member) { m.Freeze(t) }, mend: func(t rig.T, m member) { m.Thaw(t) }},
		{
			name: "cut off", proxied: true,
			inject: func(_ rig.T, m member) {
				for _, link := range m.links {
					link.BlackHole()
				}
			},
			mend: func(t rig.T, m member) {
				for _, link := range m.links {
					link.Heal(t)
				}
			},
		},
	}
}

// takeover measures how long the stream is silent when the leader of two replicas goes.
func takeover(t rig.T, rounds int) []table {
	on := takeoverServers{rig.MySQL(t), rig.Etcd(t), rig.NATS(t)}
	result := table{
		caption: fmt.Sprintf("The longest time between two events in the stream when the leader goes. Default settings, %d rounds, MySQL %s.",
			rounds, on.mysql.Value(t, "SELECT VERSION()")),
		header: []string{"leader", "median", "maximum", "rows/s"},
	}
	for i, s := range scenarios() {
		silences, rate := on.measure(t, fmt.Sprint("takeover", i), s, rounds)
		t.Logf("%s: %v", s.name, silences)
		result.add(s.name, milliseconds(median(silences)), milliseconds(slices.Max(silences)), fmt.Sprintf("%.0f", rate))
	}
	return []table{result}
}

type takeoverServers struct {
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
}

// measure runs a scenario in a new environment. It returns each round's silence, and the events a second.
func (v takeoverServers) measure(t rig.T, name string, s scenario, rounds int) ([]time.Duration, float64) {
	ledger, stream := rig.NewLedger(t, v.mysql, name), rig.NewStream(t, v.nats.Conn(t), name)
	env := rig.NewEnv(name, v.mysql.URL(), v.etcd.Endpoints(), v.nats.URL())
	env.Settings["tables.include"] = name + "." + rig.LedgerTable
	leader := v.join(t, env, "a", s.proxied)
	leader.Await(t, api.Streaming)
	standby := v.join(t, env, "b", s.proxied)
	writer := ledger.StartWriter(t, writerPause)

	windows := make([]window, rounds)
	for i := range windows {
		standby.AwaitStatus(t, "stand by", func(status api.Status) bool { return status.State == api.Standby && status.Leader == leader.Node })
		// The rounds are spread over the time between two renewals, on which an expiry depends.
		pause(t, beforeFault+defaultLease/4*time.Duration(i)/time.Duration(rounds))
		windows[i].from = time.Now()
		s.inject(t, leader)
		victim := leader
		if !s.stays {
			leader, standby = standby, leader
		}
		leader.Await(t, api.Streaming)
		ledger.Sync(t, stream)
		pause(t, afterFault)
		windows[i].to = time.Now()
		s.mend(t, victim)
	}
	writer.Stop()
	messages := ledger.Audit(t, stream) // speed counts only if nothing was lost
	standby.Stop(t)
	leader.Stop(t)

	silences := make([]time.Duration, rounds)
	for i, w := range windows {
		silences[i] = w.longestSilence(messages).Round(100 * time.Microsecond)
	}
	return silences, float64(len(messages)) / messages[len(messages)-1].Stored.Sub(messages[0].Stored).Seconds()
}

func (v takeoverServers) join(t rig.T, env *rig.Env, node string, proxied bool) member {
	if !proxied {
		return member{Replica: env.Start(t, node)}
	}
	mysql, etcd, nats := rig.NewProxy(t, v.mysql.Addr), rig.NewProxy(t, v.etcd.Nodes[0].Addr), rig.NewProxy(t, v.nats.Nodes[0].Addr)
	return member{links: []*rig.Proxy{mysql, etcd, nats}, Replica: env.Start(t, node, rig.Settings{
		"source.url":     rig.SourceURL(mysql.Addr),
		"etcd.endpoints": "http://" + etcd.Addr,
		"nats.url":       "nats://" + nats.Addr,
	})}
}

func pause(t rig.T, d time.Duration) {
	if !wait.For(t.Context(), d) {
		t.Fatalf("interrupted")
	}
}

// window is the time in which one round is watched.
type window struct{ from, to time.Time }

// longestSilence returns the longest gap between events that lies in w, wholly or partly.
func (w window) longestSilence(messages []rig.Message) time.Duration {
	var longest time.Duration
	for i := 1; i < len(messages); i++ {
		if before, after := messages[i-1].Stored, messages[i].Stored; after.After(w.from) && before.Before(w.to) {
			longest = max(longest, after.Sub(before))
		}
	}
	return longest
}

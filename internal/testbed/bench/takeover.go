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

// takeover measures how long the stream is silent when the leader of two replicas, or etcd, fails.
func takeover(t rig.T, rounds int) []table {
	authority := rig.NewAuthority(t)
	cert := authority.Issue(t, "mysql")
	mysql := rig.MySQL(t, "--ssl-ca="+authority.File, "--ssl-cert="+cert.CertFile, "--ssl-key="+cert.KeyFile)
	on := takeoverServers{mysql: mysql, etcd: rig.Etcd(t), nats: rig.NATS(t), authority: authority}
	result := table{
		caption: fmt.Sprintf("The longest time between two events in the stream. Default settings, MySQL %s.",
			on.mysql.Value(t, "SELECT VERSION()")),
		header: []string{"fault", "rounds", "median", "maximum", "rows/s"},
	}
	for i, s := range scenarios() {
		n := rounds
		if s.slow {
			n = (rounds + 2) / 3
		}
		check(t, rig.Run(t.Context(), func(t rig.T) {
			during, after, rate := on.measure(t, fmt.Sprint("takeover", i), s, n)
			add := func(name string, silences []time.Duration) {
				t.Logf("%s: %v", name, silences)
				result.add(name, fmt.Sprint(n), milliseconds(median(silences)), milliseconds(slices.Max(silences)), fmt.Sprintf("%.0f", rate))
			}
			add(s.name, during)
			if s.aftermath != "" {
				add(s.aftermath, after)
			}
		}))
	}
	return []table{result}
}

type takeoverServers struct {
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
	// authority has signed MySQL's certificate.
	authority *rig.Authority
}

// measure runs a scenario in a new environment. It returns each round's silence during the fault and after it, and the events a second.
func (v takeoverServers) measure(t rig.T, name string, s scenario, rounds int) (during, after []time.Duration, rate float64) {
	ledger, stream := rig.NewLedger(t, v.mysql, name), rig.NewStream(t, v.nats.Conn(t), name)
	env := rig.NewEnv(name, v.mysql.URL(), v.etcd.Endpoints(), v.nats.URL())
	env.Settings["tables.include"] = name + "." + rig.LedgerTable
	p := &pair{takeoverServers: v, leader: v.join(t, env, "a", s)}
	p.leader.Await(t, api.Streaming)
	p.standby = v.join(t, env, "b", s)
	writer := ledger.StartWriter(t, writerPause)

	broken, mended := make([]window, rounds), make([]window, rounds)
	for i := range rounds {
		p.settle(t)
		// The rounds are spread over the time between two renewals, on which an expiry depends.
		pause(t, beforeFault+defaultLease/4*time.Duration(i)/time.Duration(rounds))
		broken[i].from = time.Now()
		s.inject(p, t)
		if s.lasts > 0 {
			pause(t, time.Until(broken[i].from.Add(s.lasts)))
		} else {
			p.standby.Await(t, api.Streaming)
			ledger.Sync(t, stream)
			pause(t, afterFault)
		}
		broken[i].to = time.Now()
		if s.mend != nil {
			s.mend(p, t)
		}
		if s.aftermath != "" {
			// etcd gives every lease its whole time again when it starts.
			pause(t, defaultLease+2*time.Second)
			p.settle(t)
			ledger.Sync(t, stream)
			mended[i] = window{broken[i].to, time.Now()}
		}
	}
	writer.Stop()
	messages := ledger.Audit(t, stream) // speed counts only if nothing was lost

	for i := range rounds {
		during = append(during, broken[i].longestSilence(messages))
		after = append(after, mended[i].longestSilence(messages))
	}
	return during, after, float64(len(messages)) / messages[len(messages)-1].Stored.Sub(messages[0].Stored).Seconds()
}

func (v takeoverServers) join(t rig.T, env *rig.Env, node string, s scenario) *member {
	m := &member{Replica: env.Add(t, node)}
	if s.prepare != nil {
		s.prepare(m, t, v)
	}
	m.Start(t)
	return m
}

// pair is the two replicas of a scenario, in the parts that they had when the round began.
type pair struct {
	takeoverServers
	leader, standby *member
}

// settle waits until one replica streams and the other stands by, and notes which is which.
func (p *pair) settle(t rig.T) {
	rig.Eventually(t, "a leader and a standby", func() error {
		if p.standby.Status(t).State == api.Streaming {
			p.leader, p.standby = p.standby, p.leader
		}
		leader, standby := p.leader.Status(t), p.standby.Status(t)
		if leader.State != api.Streaming || len(leader.Members) != 2 || standby.State != api.Standby || standby.Leader != leader.Node {
			return fmt.Errorf("they say %+v and %+v", leader, standby)
		}
		return nil
	})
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
	return longest.Round(100 * time.Microsecond)
}

package test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// A linked replica reaches each server through a proxy of its own.
type linked struct {
	*rig.Replica
	links map[string]*rig.Proxy
}

func (f *fixture) startLinked(t *testing.T, node string) linked {
	t.Helper()
	mysql, nats := rig.NewProxy(t, f.mysql.Addr), rig.NewProxy(t, f.nats.Nodes[0].Addr)
	r := f.Start(t, node, rig.Settings{"source.url": rig.SourceURL(mysql.Addr), "nats.url": "nats://" + nats.Addr})
	awaitReady(t, r)
	return linked{r, map[string]*rig.Proxy{"MySQL": mysql, "NATS": nats}}
}

func TestLeaderCutOffFromAServer(t *testing.T) {
	t.Parallel()
	for server, timeout := range map[string]string{"MySQL": "source.timeout", "NATS": "nats.timeout"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			f := shared.newFixture(t, "cutoff").impatient(timeout)
			// Only the leader itself can end its term.
			f.Settings["etcd.fast_takeover"] = "false"
			pair := [2]linked{f.startLinked(t, "a"), f.startLinked(t, "b")}
			roles := func(t *testing.T) (leader, standby linked) {
				if f.Await(t, api.Streaming) == pair[0].Replica {
					return pair[0], pair[1]
				}
				return pair[1], pair[0]
			}
			roles(t)

			for name, cut := range map[string]func(*rig.Proxy){"refused": (*rig.Proxy).Refuse, "silent": (*rig.Proxy).BlackHole} {
				f.survive(t, "hands over when "+name, func(t *testing.T, _ *rig.Writer) {
					leader, standby := roles(t)
					cut(leader.links[server])
					standby.Await(t, api.Streaming)
					leader.Await(t, api.Standby)
					f.ledger.Sync(t, f.stream)
					leader.links[server].Heal(t)
				})
			}
			f.survive(t, "backs off when nobody can", func(t *testing.T, _ *rig.Writer) {
				leader, standby := roles(t)
				standby.links[server].Refuse()
				leader.links[server].Refuse()
				expectQuietRetries(t, leader.Replica, standby.Replica)
				leader.links[server].Heal(t)
				standby.links[server].Heal(t)
			})
		})
	}
}

func expectQuietRetries(t *testing.T, leader, standby *rig.Replica) {
	t.Helper()
	const attempts = 9
	lines := func() int { return strings.Count(leader.Log(t)+standby.Log(t), "\n") }
	begun, failed, logged := time.Now(), failures(t, leader), lines()
	leader.AwaitMetric(t, "binlogd_errors_total", atLeast(failed+attempts))
	// A busy machine can only lower the rate.
	if n, most := failures(t, leader)-failed, attempts+time.Since(begun).Seconds(); n > most {
		t.Errorf("%v attempts in %v", n, time.Since(begun))
	}
	if n := lines() - logged; n > attempts/2 {
		t.Errorf("%d attempts left %d lines in the logs", attempts, n)
	}
	for _, r := range []*rig.Replica{leader, standby} {
		r.AwaitStatus(t, "show the same leader, and its trouble", func(s api.Status) bool {
			return s.Leader == leader.Node && s.EnvState == api.Connecting && s.Error != ""
		})
		r.AwaitMetric(t, "binlogd_streaming", is(0))
		awaitGrowingLag(t, r)
	}
}

func TestSwitchover(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "switchover").steady()
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	command := func(t *testing.T, args ...string) *invocation {
		return invoke(t, f.Settings, append([]string{"switchover", "--json"}, args...)...)
	}
	expectLeader := func(t *testing.T, s api.Status, node string, state api.State) {
		t.Helper()
		if s.Leader != node || s.EnvState != state {
			t.Fatalf("%q is %s, want %q to be %s", s.Leader, s.EnvState, node, state)
		}
	}

	step(t, "refusals", func(t *testing.T) {
		for _, c := range []struct {
			body, phrase string
			code         int
		}{
			{"", "standby", http.StatusConflict},
			{`{"to": "nobody"}`, "nobody", http.StatusBadRequest},
			{`{"node": "a"}`, "unknown field", http.StatusBadRequest},
		} {
			code, answer := a.Request(t, http.MethodPost, "/v1/switchover", c.body)
			if code != c.code || !strings.Contains(string(answer), c.phrase) {
				t.Errorf("the body %q gets %d %s, want %d and %q", c.body, code, answer, c.code, c.phrase)
			}
		}
		command(t).exit(1, "standby")
		command(t, "--to", "nobody").exit(2, "nobody")
		expectLeader(t, a.Status(t), "a", api.Streaming)
	})

	b, c := f.Start(t, "b"), f.Start(t, "c")
	settle := func(t *testing.T) {
		t.Helper()
		for _, r := range f.Replicas {
			awaitStandbys(t, r, 2)
		}
	}
	f.survive(t, "to a named node", func(t *testing.T, writer *rig.Writer) {
		// Asked in turn are a bystander, the leader and the successor.
		for _, move := range []struct{ via, to *rig.Replica }{{b, c}, {c, b}, {a, a}} {
			settle(t)
			move.via.Post(t, "/v1/switchover", `{"to": "`+move.to.Node+`"}`)
			expectLeader(t, move.via.Status(t), move.to.Node, api.Streaming)
			writer.Advance(t, 3)
		}
		settle(t)
		expectLeader(t, command(t, "--to", "c").status(), "c", api.Streaming)
	})
	f.survive(t, "to the leader", func(t *testing.T, _ *rig.Writer) {
		since := c.Await(t, api.Streaming).Since
		c.Post(t, "/v1/switchover", `{"to": "c"}`)
		if s := c.Status(t); s.State != api.Streaming || !s.Since.Equal(since) {
			t.Errorf("the leader was interrupted: %+v", s)
		}
	})
	f.survive(t, "to any standby", func(t *testing.T, _ *rig.Writer) {
		settle(t)
		if s := command(t).status(); s.Leader == "c" || s.EnvState != api.Streaming {
			t.Errorf("after a switchover from c, %q is %s", s.Leader, s.EnvState)
		}
	})
	f.survive(t, "while disconnected", func(t *testing.T, writer *rig.Writer) {
		a.Post(t, "/v1/disconnect", "")
		count := f.stream.Count(t)
		settle(t)
		expectLeader(t, command(t, "--to", "c").status(), "c", api.Disconnected)
		writer.Advance(t, 5)
		f.expectCount(t, count)
		a.Post(t, "/v1/connect", "")
	})
}

func TestFastTakeover(t *testing.T) {
	t.Parallel()
	for _, fast := range []string{"true", "false"} {
		t.Run(fast, func(t *testing.T) {
			t.Parallel()
			f := shared.newFixture(t, "fast").steady()
			f.Settings["etcd.fast_takeover"] = fast
			a, b := f.startPair(t)
			writer := f.ledger.StartWriter(t, writerPause)
			// The standby must have heard from the leader. This moves too often to
			// come from etcd, and a scrape asks nobody.
			const progress = "binlogd_last_progress_timestamp_seconds"
			for range 3 {
				b.AwaitMetric(t, progress, atLeast(b.Metrics(t).Sum(progress)+0.01))
			}
			a.Kill(t)
			if fast == "false" {
				b.AwaitMetric(t, "binlogd_lag_seconds", atLeast(2))
				if s := b.Status(t); s.State != api.Standby || s.Leader != "a" {
					t.Fatalf("with the lease still running, b is %s and %q leads", s.State, s.Leader)
				}
				f.expireLeader(t)
			}
			b.Await(t, api.Streaming)
			writer.Stop()
			f.ledger.Audit(t, f.stream)
		})
	}
}

// expireLeader spares a test the wait for a dead leader's long lease. Where a
// standby may have taken over already, use killLeader.
func (f *fixture) expireLeader(t *testing.T) {
	t.Helper()
	f.revokeAfter(t, func() {})
}

// killLeader kills r, which leads, and ends its long lease. It returns when the process was gone.
func (f *fixture) killLeader(t *testing.T, r *rig.Replica) (killed time.Time) {
	t.Helper()
	f.revokeAfter(t, func() {
		r.Kill(t)
		killed = time.Now()
	})
	return killed
}

// revokeAfter ends the lease of whoever leads before fault, unless a standby is quicker.
func (f *fixture) revokeAfter(t *testing.T, fault func()) {
	t.Helper()
	client := f.etcd.Client(t)
	resp, err := client.Get(t.Context(), f.etcdKey("leader"))
	must(t, err)
	fault()
	for _, kv := range resp.Kvs {
		if _, err := client.Revoke(t.Context(), clientv3.LeaseID(kv.Lease)); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			must(t, err)
		}
	}
}

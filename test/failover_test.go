package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// A lock that outlives its holder must never keep restarted replicas from streaming.
func TestDeployAndImmediateRollback(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*testing.T, *rig.Replica){
		"SIGTERM": stopCleanly,
		"kill -9": func(t *testing.T, r *rig.Replica) { r.Kill(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := shared.newFixture(t, "deploy")
			for _, node := range []string{"a", "b", "c"} {
				f.Start(t, node)
			}
			serverID := f.Replicas[0].AwaitStatus(t, "see the environment stream", func(s api.Status) bool {
				return s.EnvState == api.Streaming && s.ServerID != 0
			}).ServerID
			writer := f.ledger.StartWriter(t, writerPause)
			writer.Advance(t, 10)

			// The deploy rolls through the replicas. The rollback replaces them all
			// as soon as the last has joined, whether or not anybody streams yet.
			for _, r := range f.Replicas {
				stop(t, r)
				r.Start(t)
				awaitReady(t, r)
			}
			for _, r := range f.Replicas {
				stop(t, r)
			}
			writer.Advance(t, 5)
			for _, r := range f.Replicas {
				r.Start(t)
			}

			f.Await(t, api.Streaming)
			writer.Advance(t, 10)
			for _, r := range f.Replicas {
				r.AwaitStatus(t, "see three members, one streaming under the old server id", func(s api.Status) bool {
					return len(s.Members) == 3 && s.EnvState == api.Streaming && s.ServerID == serverID
				})
			}
			writer.Stop()
			f.ledger.Audit(t, f.stream)
		})
	}
}

func awaitReady(t *testing.T, r *rig.Replica) {
	t.Helper()
	rig.Eventually(t, r.Name+" to join", func() error {
		if code, body := r.Request(t, http.MethodGet, "/readyz", ""); code != http.StatusOK {
			return fmt.Errorf("readyz answers %d: %s", code, body)
		}
		return nil
	})
}

func TestSIGTERMRevokesTheLease(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "revoke")
	f.Settings["etcd.lease_ttl"] = "5m" // so that expiry cannot pass for revocation
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	b := f.Start(t, "b")
	b.Await(t, api.Standby)
	if leases := f.leases(t); len(leases) != 2 {
		t.Fatalf("two replicas hold the leases %x", leases)
	}
	stopCleanly(t, b)
	stopCleanly(t, a)
	if leases := f.leases(t); len(leases) != 0 {
		t.Errorf("the leases %x outlive their holders", leases)
	}
}

func TestLeaderKilledInsideALargeTransaction(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "large").steady()
	f.Plain = true
	killInsideTransaction(t, f, 100_000, func(p *rig.Proxy) { p.Throttle(2 << 20) })
}

func TestLeaderKilledInsideATransactionOnOldNATS(t *testing.T) {
	t.Parallel()
	s := shared
	s.nats = rig.OldNATS(t)
	killInsideTransaction(t, s.newFixture(t, "old").steady(), 2000, func(p *rig.Proxy) { p.Delay(5 * time.Millisecond) })
}

// killInsideTransaction kills the leader when a twentieth of one transaction is
// stored. slow holds back that leader's link to NATS, which leaves time to do so.
func killInsideTransaction(t *testing.T, f *fixture, rows int, slow func(*rig.Proxy)) {
	proxy := rig.NewProxy(t, f.nats.Nodes[0].Addr)
	leader := f.Start(t, "a", rig.Settings{"nats.url": "nats://" + proxy.Addr})
	leader.Await(t, api.Streaming)
	f.Start(t, "b").Await(t, api.Standby)
	writer := f.ledger.StartWriter(t, writerPause)
	writer.Advance(t, 10)
	f.ledger.Sync(t, f.stream)

	slow(proxy)
	last := f.ledger.Insert(t, rows)
	first := last - int64(rows) + 1
	f.stream.AwaitLast(t, f.db, rig.LedgerTable, event.Insert, func(e event.Event) bool {
		return tick(t, e) >= first+int64(rows/20)
	})
	killed := f.killLeader(t, leader)
	f.Await(t, api.Streaming)
	writer.Advance(t, 10)
	writer.Stop()

	messages := f.ledger.Audit(t, f.stream)
	start := slices.IndexFunc(messages, func(m rig.Message) bool {
		return m.Table == rig.LedgerTable && m.Op == event.Insert && tick(t, m.Event) == first
	})
	if from, to := messages[start], messages[start+rows-1]; from.GTID != to.GTID || !to.Stored.After(killed) {
		t.Errorf("the kill at %v missed the transaction, which runs from %s at %v to %s at %v",
			killed, from.GTID, from.Stored, to.GTID, to.Stored)
	}
}

// tick returns the number of a ledger's insert or update.
func tick(t *testing.T, e event.Event) int64 {
	t.Helper()
	var row struct{ Tick int64 }
	if err := json.Unmarshal(e.After, &row); err != nil {
		t.Fatal(err)
	}
	return row.Tick
}

func TestNewSessionAfterTheLeaseIsRevoked(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "session").steady()
	f.Start(t, "a").Await(t, api.Streaming)
	f.Start(t, "b").Await(t, api.Standby)
	writer := f.ledger.StartWriter(t, writerPause)
	writer.Advance(t, 10)

	old := f.leases(t)
	if len(old) != 2 {
		t.Fatalf("two replicas hold the leases %x", old)
	}
	client := f.etcd.Client(t)
	for _, lease := range old {
		if _, err := client.Revoke(t.Context(), lease); err != nil {
			t.Fatal(err)
		}
	}
	rig.Eventually(t, "two new leases", func() error {
		if leases := f.leases(t); len(leases) != 2 {
			return fmt.Errorf("there are %x", leases)
		}
		return nil
	})
	f.Await(t, api.Standby)
	f.Await(t, api.Streaming)
	writer.Advance(t, 10)
	writer.Stop()
	f.ledger.Audit(t, f.stream)
}

func TestReplicasWaitForTheirServers(t *testing.T) {
	t.Parallel()
	for _, order := range [][]string{{"etcd", "nats", "mysql"}, {"mysql", "etcd", "nats"}, {"nats", "mysql", "etcd"}} {
		t.Run(order[2]+" last", func(t *testing.T) {
			t.Parallel()
			f := shared.newFixture(t, "wait")
			// A closed proxy is a server that is not up yet.
			proxies := map[string]*rig.Proxy{
				"etcd":  rig.NewProxy(t, f.etcd.Nodes[0].Addr),
				"nats":  rig.NewProxy(t, f.nats.Nodes[0].Addr),
				"mysql": rig.NewProxy(t, f.mysql.Addr),
			}
			for _, p := range proxies {
				p.Refuse()
			}
			f.Settings["etcd.endpoints"] = "http://" + proxies["etcd"].Addr
			f.Settings["nats.url"] = "nats://" + proxies["nats"].Addr
			f.Settings["source.url"] = rig.SourceURL(proxies["mysql"].Addr)
			a, b := f.Start(t, "a"), f.Start(t, "b")
			if code, _ := a.Request(t, http.MethodGet, "/readyz", ""); code == http.StatusOK {
				t.Error("a replica that cannot have joined is ready")
			}

			for _, server := range order {
				a.AwaitStatus(t, "say what keeps it from streaming", func(s api.Status) bool {
					return s.Error != "" && s.EnvState != api.Streaming
				})
				proxies[server].Heal(t)
				if server == "etcd" {
					awaitReady(t, a)
					awaitReady(t, b)
				}
			}
			f.Await(t, api.Streaming)
			f.ledger.Insert(t, 10)
			f.ledger.Audit(t, f.stream)
		})
	}
}

package test

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// A frozenLeader is a frozen leader, with a batch on its way to NATS that has not arrived.
type frozenLeader struct {
	*fixture
	old, successor *rig.Replica
	link           *rig.Proxy
	writer         *rig.Writer
}

func freezeLeader(t *testing.T, successor func(*fixture) rig.Settings) frozenLeader {
	t.Helper()
	f := shared.newFixture(t, "freeze").steady()
	s := frozenLeader{fixture: f, link: rig.NewProxy(t, f.nats.Nodes[0].Addr)}
	// The timeout outlasts the test: the loss of the lease must end the wait for that batch.
	s.old = f.Start(t, "old", rig.Settings{"etcd.lease_ttl": "2s", "nats.url": "nats://" + s.link.Addr, "nats.timeout": "5m"})
	s.old.Await(t, api.Streaming)
	s.successor = f.Start(t, "successor", successor(f))
	awaitReady(t, s.successor)
	f.ledger.Insert(t, 3)
	// A leader that still awaits an acknowledgement would send nothing more.
	written, err := gtid.Parse(f.mysql.GTIDs(t))
	must(t, err)
	s.old.AwaitStatus(t, "catch up", func(s api.Status) bool {
		published, err := gtid.Parse(s.Position)
		return err == nil && published.Covers(written)
	})
	s.link.BlackHole()
	s.writer = f.ledger.StartWriter(t, writerPause)
	s.writer.Advance(t, 5)
	s.old.Freeze(t)
	return s
}

// wake delivers the late batch, and lets its sender go on.
func (s frozenLeader) wake(t *testing.T) {
	t.Helper()
	s.writer.Advance(t, 5)
	s.link.Heal(t)
	s.old.Thaw(t)
	s.old.AwaitStatus(t, "follow its successor", func(s api.Status) bool { return s.State == api.Standby && s.Leader == "successor" })
	s.writer.Advance(t, 5)
	s.writer.Stop()
}

func TestFrozenLeaderWakesUnderItsSuccessor(t *testing.T) {
	t.Parallel()
	same := func(*fixture) rig.Settings { return nil }

	t.Run("same settings", func(t *testing.T) {
		t.Parallel()
		s := freezeLeader(t, same)
		s.successor.Await(t, api.Streaming)
		s.wake(t)
		s.ledger.Audit(t, s.stream)

		retryOrder(t, s.successor, "/v1/switchover", `{"to": "old"}`) // the old leader is fit to lead again
		s.ledger.Audit(t, s.stream)
	})

	t.Run("another filter", func(t *testing.T) {
		t.Parallel()
		s := freezeLeader(t, func(f *fixture) rig.Settings { return rig.Settings{"tables.exclude": f.db + ".clock"} })
		s.successor.Await(t, api.Streaming)
		takeover := s.stream.Count(t)
		s.wake(t)
		later := s.ledger.Audit(t, s.stream)[takeover:]
		if i := slices.IndexFunc(later, func(m rig.Message) bool { return m.Table == "clock" }); i >= 0 {
			t.Errorf("the former leader published %s after the takeover", later[i].ID)
		}
	})

	t.Run("after a change of position", func(t *testing.T) {
		t.Parallel()
		s := freezeLeader(t, same)
		s.successor.Post(t, "/v1/disconnect", "")
		s.ledger.Insert(t, 3)
		skipped := s.mysql.GTIDs(t)
		if code, body := s.successor.Request(t, http.MethodPut, "/v1/position", `{"to": "latest"}`); code != http.StatusOK {
			t.Fatalf("the change of position gives %d: %s", code, body)
		}
		count := s.stream.Count(t)
		s.wake(t)
		retryOrder(t, s.successor, "/v1/switchover", `{"to": "old"}`) // the old leader must go on from there too
		s.successor.Post(t, "/v1/connect", "")
		s.ledger.Sync(t, s.stream)
		s.mysql.SkipWithoutGTIDs(t)
		passed, err := gtid.Parse(skipped)
		must(t, err)
		for _, m := range s.stream.Read(t, count+1)[count:] {
			g, err := gtid.ParseOne(m.GTID)
			must(t, err)
			if passed.Contains(g) {
				t.Fatalf("%s was published although the position had been set past it", m.ID)
			}
		}
	})

	// A successor that publishes no event must shut the old leader out all the same.
	t.Run("after a disconnect", func(t *testing.T) {
		t.Parallel()
		s := freezeLeader(t, same)
		s.successor.Post(t, "/v1/disconnect", "")
		s.successor.AwaitStatus(t, "lead without reading", func(s api.Status) bool { return s.State == api.Disconnected && s.Error == "" })
		count := s.stream.Count(t)
		s.wake(t)
		s.expectCount(t, count)
		s.successor.Post(t, "/v1/connect", "")
		s.ledger.Audit(t, s.stream)
	})
}

// MariaDB starts no dump while another has its server-id, and cannot end one that waits to write.
func TestFrozenLeaderWithAFullSocketIsSucceeded(t *testing.T) {
	t.Parallel()
	f := shared.withMySQL(rig.MySQL(t)).newFixture(t, "full").steady()
	neighbour := f.sibling(t, "neighbour").steady()
	old, bystander := f.Start(t, "old", rig.Settings{"etcd.lease_ttl": "2s"}), neighbour.Start(t, "bystander")
	old.Await(t, api.Streaming)
	bystander.Await(t, api.Streaming)
	const dumps = "SELECT ID FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'"
	old.Freeze(t)
	bystander.Freeze(t)
	f.mysql.Exec(t, "CREATE DATABASE bulk", "CREATE TABLE bulk.t (b LONGBLOB)")
	for range 32 {
		f.mysql.Exec(t, "INSERT INTO bulk.t VALUES (REPEAT('x', 1 << 20))")
	}
	f.ledger.Insert(t, 3)
	before := f.mysql.Rows(t, dumps)

	f.Start(t, "successor").Await(t, api.Streaming)
	after := f.mysql.Rows(t, dumps)
	if !slices.ContainsFunc(before, func(b map[string]string) bool {
		return slices.ContainsFunc(after, func(a map[string]string) bool { return maps.Equal(a, b) })
	}) {
		t.Errorf("of the connections %v none is left in %v, although one is another environment's", before, after)
	}
	old.Thaw(t)
	bystander.Thaw(t)
	f.ledger.Audit(t, f.stream)
	f.ledger.Audit(t, neighbour.stream)
}

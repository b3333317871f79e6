package snapshots

import (
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// sixtyFour makes every chunk as long as the first.
const sixtyFour = `"rate": 640`

func TestSnapshotAcrossASourceFailover(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutGTIDs(t)
	first, second := newServer(t), newServer(t)
	second.Follow(t, first.Addr)
	f := newFixture(t, first)
	f.exec(t, wide...)
	second.CatchUp(t, first)
	toFirst, toSecond := gateTo(t, first), gateTo(t, second)
	link := rig.NewProxy(t, toSecond.addr)
	link.Refuse() // or it would be chosen if the first were slow to answer
	f.Settings["source.url"] = rig.SourceURL(toFirst.addr, link.Addr)
	id := f.start(t).ask(t, "t", sixtyFour)

	// The first server dies with a chunk under way, and with keys to be read again.
	toFirst.next(t)
	toFirst.next(t)
	f.exec(t, minimal, "UPDATE t SET id = -id WHERE id IN (100, 150)", "UPDATE t SET v = 1 WHERE id IN (1, 70)")
	f.drain(t)
	second.CatchUp(t, first)
	first.Kill(t)
	second.Promote(t)
	link.Heal(t)
	f.mysql = second

	toSecond.passUntil(t, f, id, api.Done, func() {
		f.exec(t, minimal, "UPDATE t SET v = v + 1 WHERE id IN (-100, 1, 70, 190)", "DELETE FROM t WHERE id IN (-150, 71)")
	})
	f.audit(t)
	requireReadOnce(t, f.events)
}

// TestAWokenLeaderReadsNoRowTwice freezes a leader with one chunk on its way to NATS and another on its way from MySQL.
func TestAWokenLeaderReadsNoRowTwice(t *testing.T) {
	t.Parallel()
	const rows = 300
	// Another test's DDL could make the leader wait for NATS, so that it never asks for the third chunk.
	f := newFixture(t, newServer(t), filled("t", rows)...)
	g, link := newGate(t, f), rig.NewProxy(t, shared.nats.Nodes[0].Addr)
	f.Settings["nats.url"] = "nats://" + link.Addr
	f.Settings["etcd.fast_takeover"] = "false" // or the black hole alone could depose the leader, before it is frozen
	old := f.start(t).leader
	successor := f.Start(t, "b", rig.Settings{"nats.url": shared.nats.URL()})
	successor.Await(t, api.Standby)
	id := f.ask(t, "t", sixtyFour)
	g.next(t)
	g.next(t)
	f.awaitRows(t, id, 64)
	link.BlackHole()
	g.next(t)
	if s := successor.Status(t); s.State != api.Standby {
		t.Fatalf("the successor is %s before the leader is frozen", s.State)
	}
	f.depose(t, old.Freeze)
	f.leader = successor

	g.next(t) // the successor has read the rows that are on their way
	f.exec(t, "UPDATE t SET v = 1 WHERE id IN (70, 140)")
	f.drain(t)
	link.Heal(t)
	old.Thaw(t)
	old.AwaitStatus(t, "follow its successor", func(s api.Status) bool { return s.State == api.Standby && s.Leader == successor.Node })
	successor.AwaitStatus(t, "see a standby", func(s api.Status) bool {
		return slices.ContainsFunc(s.Members, func(m api.Member) bool { return m.State == api.Standby })
	})
	g.pass()
	f.awaitRows(t, id, 127)
	successor.Post(t, "/v1/switchover", "") // the old leader must not go on from where it was
	g.open()

	s := f.awaitState(t, id, api.Done)
	f.audit(t)
	requireReadOnce(t, f.events)
	if got := len(reads(f.events)); got != rows-1 || s.Rows != rows-1 {
		t.Errorf("the stream has %d reads and the snapshot counts %d, want all but the row that was published whole", got, s.Rows)
	}
}

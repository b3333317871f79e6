package test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestFiveEnvironmentsOnOneDatabase(t *testing.T) {
	t.Parallel()
	envs := []*fixture{shared.newFixture(t, "prod")}
	for _, label := range []string{"staging", "qa", "dev", "analytics"} {
		envs = append(envs, envs[0].sibling(t, label))
	}
	for _, f := range envs {
		f.Add(t, "a").Launch(t) // all at once, so that they race for their ids
	}
	owners := map[uint32]string{0: "nobody", shared.mysql.ServerID: "the source"}
	for _, f := range envs {
		id := awaitServerID(t, f.Replicas[0])
		if owner, taken := owners[id]; taken {
			t.Errorf("%s has server id %d, which belongs to %s", f.Name, id, owner)
		}
		owners[id] = f.Name
		if f.mysql.MariaDB || f.mysql.MySQLAtLeast(8, 0, 20) { // binlogd does not register with the others
			awaitRegistered(t, f.mysql, id)
		}
	}

	writer := envs[0].ledger.StartWriter(t, writerPause)
	writer.Advance(t, 50)
	writer.Stop()
	first := envs[0].ledger.Audit(t, envs[0].stream)
	for _, f := range envs[1:] {
		// Each audit adds a transaction, so later streams are longer.
		got := f.ledger.Audit(t, f.stream)[:len(first)]
		if !slices.EqualFunc(got, first, func(a, b rig.Message) bool { return a.ID == b.ID }) {
			t.Errorf("%s and %s give the same changes different ids", f.Name, envs[0].Name)
		}
	}
}

// allot runs f's environment as if for the first time, and returns its server id.
func allot(t *testing.T, f *fixture, etcdPrefix string) uint32 {
	t.Helper()
	r := f.Start(t, "a", rig.Settings{"etcd.prefix": etcdPrefix})
	id := awaitServerID(t, r)
	stopCleanly(t, r)
	// The source lists a reader until it next writes to it.
	rig.Eventually(t, "the source to forget the reader", func() error {
		f.ledger.Insert(t, 1)
		if registered(t, f.mysql, id) {
			return errors.New("it is still listed")
		}
		return nil
	})
	// The stream remembers the id too.
	if err := f.nats.JetStream(t).DeleteStream(t.Context(), event.StreamName(f.Name)); err != nil {
		t.Fatal(err)
	}
	return id
}

func TestServerIDClashes(t *testing.T) {
	t.Parallel()
	source, replica := rig.MySQL(t), rig.MySQL(t)
	f := shared.withMySQL(source).newFixture(t, "clash")

	derived := allot(t, f, "/"+uniqueName("fresh"))
	if again := allot(t, f, "/"+uniqueName("fresh")); again != derived {
		t.Fatalf("without a clash, one name led to the ids %d and %d", derived, again)
	}

	t.Run("another environment", func(t *testing.T) { expectOwnerRespected(t, f, derived) })

	expectAvoided := func(t *testing.T) {
		if id := allot(t, f, "/"+uniqueName("fresh")); id == derived {
			t.Errorf("%d was allotted although it is taken", id)
		}
		r := f.sibling(t, "explicit").Start(t, "a", rig.Settings{
			"source.server_id": formatID(derived), "etcd.prefix": "/" + uniqueName("fresh"),
		})
		if text := r.Await(t, api.Halted).Error; !strings.Contains(text, formatID(derived)) || !strings.Contains(text, "server_id") {
			t.Errorf("the halt does not name the id and its setting: %s", text)
		}
		stopCleanly(t, r)
	}
	t.Run("the source", func(t *testing.T) {
		source.Exec(t, "SET GLOBAL server_id = "+formatID(derived))
		defer source.Exec(t, "SET GLOBAL server_id = "+formatID(source.ServerID))
		expectAvoided(t)
	})
	t.Run("a replica of the source", func(t *testing.T) {
		replica.Exec(t, "SET GLOBAL server_id = "+formatID(derived))
		replica.Follow(t, source.Addr)
		awaitRegistered(t, source, derived)
		expectAvoided(t)
	})
	t.Run("a moved id stays moved", func(t *testing.T) {
		r := f.Start(t, "a")
		moved := awaitServerID(t, r)
		replica.Promote(t)
		stopCleanly(t, r)
		r.Start(t)
		if id := awaitServerID(t, r); id != moved || id == derived {
			t.Errorf("the id went from %d to %d; the name leads to %d", moved, id, derived)
		}
	})
}

// expectOwnerRespected lets an environment on another server take the id that
// f's name leads to, so that only etcd can know of the clash.
func expectOwnerRespected(t *testing.T, f *fixture, derived uint32) {
	prefix := "/" + uniqueName("fresh")
	explicit := rig.Settings{"source.server_id": formatID(derived), "etcd.prefix": prefix}
	owner := shared.newFixture(t, "owner")
	r := owner.Start(t, "a", explicit)
	if id := awaitServerID(t, r); id != derived {
		t.Fatalf("source.server_id is %d but status says %d", derived, id)
	}
	stopCleanly(t, r)

	r = f.sibling(t, "rival").Add(t, "a", explicit)
	r.Launch(t)
	if code, log := r.Wait(t), r.Log(t); code != 2 || !strings.Contains(log, owner.Name) || !strings.Contains(log, formatID(derived)) {
		t.Errorf("with the id of %s: exit code %d, want 2 and a message that names both:\n%s", owner.Name, code, log)
	}
	if id := allot(t, f, prefix); id == derived {
		t.Errorf("%s was allotted %d, which belongs to %s", f.Name, id, owner.Name)
	}
}

// MySQL before 8.0.20 does not list binlogd, so nothing shows the clash.
func TestUnlistedEnvironmentsWithOneServerIDBothStream(t *testing.T) {
	t.Parallel()
	if shared.mysql.MariaDB || shared.mysql.MySQLAtLeast(8, 0, 20) {
		t.Skip("this server lists its readers, and the second halts")
	}
	first := shared.newFixture(t, "twin")
	envs := []*fixture{first, first.sibling(t, "twin")}
	for _, f := range envs {
		f.Start(t, "a", rig.Settings{"source.server_id": "4242", "etcd.prefix": "/" + uniqueName("fresh")}).Await(t, api.Streaming)
	}
	first.ledger.Insert(t, 20)
	for _, f := range envs {
		f.ledger.Audit(t, f.stream)
	}
	for _, f := range envs {
		if n := strings.Count(f.Replicas[0].Log(t), "state=connecting"); n != 1 {
			t.Errorf("%s has connected %d times", f.Name, n)
		}
	}
}

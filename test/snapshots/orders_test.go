package snapshots

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestStartWithASnapshot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, slices.Concat(filled("a", 100), filled("b", 100), filled("excluded", 1))...)
	f.Settings["source.start"], f.Settings["tables.exclude"] = "snapshot", "*.excluded"
	f.start(t)
	id := f.leader.Status(t).Snapshots[0].ID
	f.awaitState(t, id, api.Done)
	f.exec(t, "DROP TABLE excluded")

	f.leader.Stop(t)
	f.leader.Start(t)
	if list := f.leader.Await(t, api.Streaming).Snapshots; len(list) != 1 || list[0].ID != id || list[0].State != api.Done {
		t.Errorf("after a restart the snapshots are %+v", list)
	}
	f.audit(t)
	if len(f.events) != 200 {
		t.Errorf("the stream has %d events, want 200", len(f.events))
	}
}

func TestWaitingAndCancelling(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, filled("t", 10000)...)
	f.Settings["snapshot.rate"] = "10"
	f.start(t)
	leader := f.leader
	f.leader = f.Start(t, "b") // all that follows goes through a standby
	f.leader.Await(t, api.Standby)

	f.leader.Post(t, "/v1/disconnect", "")
	slow, fast := f.ask(t, "t"), f.ask(t, "t", `"rate": 100000`, `"to": 5`)
	mention(t, f.command(t, 0, "", "snapshot", "list"), slow, fast, "queued")
	if n := rig.NewStream(t, shared.nats.Conn(t), f.Name).Count(t); n != 0 {
		t.Fatalf("%d events were published while disconnected", n)
	}
	f.leader.Post(t, "/v1/connect", "")
	f.awaitRows(t, slow, 2)
	f.awaitState(t, fast, api.Queued)
	leader.AwaitMetric(t, "binlogd_snapshot_rows", func(n float64) bool { return n >= 2 })
	mention(t, f.command(t, 0, "", "status", "--admin", leader.URL), slow+" running")

	mention(t, f.command(t, 0, "", "snapshot", "cancel", slow), "cancelled")
	f.awaitState(t, fast, api.Done)
	cancelled := f.awaitState(t, slow, api.Cancelled)
	if got := len(f.drain(t)); uint64(got) != cancelled.Rows+5 || got >= 10000 {
		t.Errorf("the stream has %d reads after %+v", got, cancelled)
	}
	mention(t, f.command(t, 1, "", "snapshot", "cancel", fast), "already over")
	mention(t, f.command(t, 1, "", "snapshot", "cancel", "nothing"), "no snapshot")
}

func TestTablesThatCannotBeRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, slices.Concat(filled("a_partly_granted", 1), filled("z", 100),
		[]string{"CREATE TABLE keyless (a INT UNIQUE)", "INSERT INTO keyless VALUES (1)", "CREATE VIEW v AS SELECT 1"})...)
	f.mysql.Unlogged(t, "USE "+f.Name, fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'p'", f.Name),
		"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+f.Name, "GRANT SELECT (id) ON a_partly_granted TO "+f.Name,
		"GRANT SELECT ON keyless TO "+f.Name, "GRANT SELECT ON z TO "+f.Name)
	f.Settings["source.url"] = "mysql://" + f.Name + ":p@" + f.mysql.Addr
	f.start(t)
	mention(t, f.command(t, 1, "", "snapshot", f.Name+".*"), "failed: 100 rows from 1 of 3 tables",
		"a_partly_granted: the account may not read all of it", "keyless: it has no primary key")

	var s api.Snapshot
	out := f.command(t, 0, "", "snapshot", f.Name+".z", "--json", "--detach", "--from", "91")
	check(t, json.Unmarshal([]byte(out), &s))
	s = f.awaitState(t, s.ID, api.Done)
	if s.Rows != 10 {
		t.Errorf("got %+v, want 10 rows", s)
	}
	mention(t, f.command(t, 2, "", "snapshot"), "name the tables")

	z := `{"tables": ["` + f.Name + `.z"], `
	for body, want := range map[string]string{
		``:                              `give \"tables\"`,
		`{"tables": "shop.orders"}`:     `\"tables\" must be an array`,
		`{"tables": ["orders"]}`:        "db.table",
		`{"tables": ["other.orders"]}`:  "other.orders: no table",
		z + `"from": "1 OR 1"}`:         `as a number`,
		z + `"to": [1, 2]}`:             "the key is (id)",
		z + `"to": {"id": 1}}`:          "a string or a number",
		z + `"rate": -1}`:               "negative",
		z + `"rate": 1, "rates": true}`: "unknown field",
	} {
		code, answer := f.leader.Request(t, http.MethodPost, "/v1/snapshots", body)
		mention(t, string(answer), want)
		if code != http.StatusBadRequest {
			t.Errorf("%s gives %d, want 400", body, code)
		}
	}
}

func TestLiveEventsPassASnapshotThatWaits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, slices.Concat(filled("locked", 70), filled("other", 0))...)
	g := newGate(t, f)
	g.early.Store(true)
	id := f.start(t).ask(t, "locked")
	g.next(t)
	g.next(t)
	session, err := f.mysql.Open(t, f.Name).Conn(t.Context())
	check(t, err)
	defer session.Close()
	_, err = session.ExecContext(t.Context(), "LOCK TABLES locked WRITE")
	check(t, err)
	g.open()

	var waiting string
	rig.Eventually(t, "the snapshot to wait for the lock", func() error {
		return f.mysql.DB.QueryRowContext(t.Context(),
			"SELECT id FROM information_schema.processlist WHERE user = ? AND state LIKE 'Waiting%lock' AND info LIKE ?",
			rig.User, "%"+f.Name+"%locked%").Scan(&waiting)
	})
	f.exec(t, "INSERT INTO other VALUES (1, 1)")
	f.drain(t)
	_, _ = f.mysql.DB.ExecContext(t.Context(), "KILL "+waiting) // the wait may have timed out, which has the same effect
	f.await(t, id, "say that it waits", func(s api.Snapshot) bool { return s.Error != "" })

	_, err = session.ExecContext(t.Context(), "UNLOCK TABLES")
	check(t, err)
	if s := f.awaitState(t, id, api.Done); s.Rows != 70 || s.Error != "" {
		t.Errorf("got %+v, want 70 rows and no error", s)
	}
	f.audit(t)
}

// Package filepos drives the built binary against a MySQL without GTIDs, which it reads by file and offset.
package filepos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// shared serves every test that does not break or reconfigure a server.
var shared struct {
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
}

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		shared.mysql, shared.etcd, shared.nats = newServer(t), rig.Etcd(t), rig.NATS(t)
	})
}

func newServer(t rig.T) *rig.MySQLServer { return rig.NoGTIDs.MySQL(t) }

// needsMySQL runs a test in parallel with the others, unless the server always has GTIDs.
func needsMySQL(t *testing.T) {
	t.Helper()
	if shared.mysql.MariaDB {
		t.Skip("MariaDB always has GTIDs")
	}
	t.Parallel()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is an environment that reads one database of its own name. That has a ledger, and a table t.
type fixture struct {
	*rig.Env
	mysql  *rig.MySQLServer
	ledger *rig.Ledger
	stream *rig.Stream
	leader *rig.Replica
}

var nameCount atomic.Int64

// newFixture starts no replica.
func newFixture(t *testing.T, server *rig.MySQLServer) *fixture {
	t.Helper()
	name := fmt.Sprint("files_", nameCount.Add(1))
	f := &fixture{
		Env:   rig.NewEnv(name, server.URL(), shared.etcd.Endpoints(), shared.nats.URL()),
		mysql: server, ledger: rig.NewLedger(t, server, name), stream: rig.NewStream(t, shared.nats.Conn(t), name),
	}
	f.Settings["tables.include"] = name + ".*"
	f.Settings["etcd.lease_ttl"] = rig.LongLease
	f.Plain = true
	f.exec(t, "CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB)")
	return f
}

// start adds a replica, and waits until it is in a state.
func (f *fixture) start(t *testing.T, state api.State) {
	t.Helper()
	f.leader = f.Start(t, fmt.Sprint("n", len(f.Replicas)))
	f.leader.Await(t, state)
}

// crash kills the leader, and ends its lease so that a successor need not wait.
func (f *fixture) crash(t *testing.T) {
	t.Helper()
	f.leader.Kill(t)
	etcd := shared.etcd.Client(t)
	defer etcd.Close()
	resp, err := etcd.Get(t.Context(), "/binlogd/envs/"+f.Name+"/leader")
	check(t, err)
	for _, kv := range resp.Kvs {
		_, err = etcd.Revoke(t.Context(), clientv3.LeaseID(kv.Lease))
		check(t, err)
	}
}

// exec runs statements in one session on the fixture's database.
func (f *fixture) exec(t *testing.T, statements ...string) {
	t.Helper()
	f.mysql.Exec(t, append([]string{"USE " + f.Name}, statements...)...)
}

// prepare leaves an XA transaction open that inserts a row into t, and returns the statement that commits it.
func (f *fixture) prepare(t *testing.T, id int) string {
	t.Helper()
	xid := fmt.Sprintf("'%s_%d'", f.Name, id)
	f.exec(t, "XA START "+xid, fmt.Sprintf("INSERT t (id) VALUES (%d)", id), "XA END "+xid, "XA PREPARE "+xid)
	return "XA COMMIT " + xid
}

// commit runs what prepare returned. The server refuses that until it has seen the preparing session end.
func (f *fixture) commit(t *testing.T, statement string) {
	t.Helper()
	rig.Eventually(t, statement, func() error {
		_, err := f.mysql.DB.ExecContext(t.Context(), statement)
		return err
	})
}

// awaitEnd waits until the status shows the end of the server's binlog.
func (f *fixture) awaitEnd(t *testing.T) {
	t.Helper()
	f.leader.AwaitStatus(t, "reach the binlog's end", func(s api.Status) bool {
		return s.State == api.Streaming && s.Position == f.mysql.Position(t)
	})
}

// awaitHalt waits for a halt that says all the texts, and returns what it says.
func (f *fixture) awaitHalt(t *testing.T, texts ...string) string {
	t.Helper()
	status := f.leader.AwaitStatus(t, "halt with "+texts[0], func(s api.Status) bool {
		return s.State == api.Halted && strings.Contains(s.Error, texts[0])
	})
	requireText(t, status.Error, texts...)
	return status.Error
}

func requireText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("%q lacks %q", got, text)
		}
	}
}

// command runs the binary against the leader, with a yes to any question, and returns all that it prints.
func (f *fixture) command(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.PlainBinary(t), args...)
	cmd.Env = f.Settings.Environ()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("binlogd %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// follow runs the `binlogd position` command that a halt names.
func (f *fixture) follow(t *testing.T, halt, command string) string {
	t.Helper()
	_, rest, _ := strings.Cut(halt, "`binlogd position "+command+" ")
	argument, _, _ := strings.Cut(rest, "`")
	return f.command(t, "position", command, argument, "--yes")
}

// plan asks what a move would do. It returns the answer's text if that is a refusal.
func (f *fixture) plan(t *testing.T, move api.Move) (moved api.Moved, refusal string) {
	t.Helper()
	move.DryRun = true
	body, err := json.Marshal(move)
	check(t, err)
	code, answer := f.leader.Request(t, http.MethodPut, "/v1/position", string(body))
	if code != http.StatusOK {
		return moved, string(answer)
	}
	check(t, json.Unmarshal(answer, &moved))
	return moved, ""
}

// moveTo disconnects, sets the position and connects again.
func (f *fixture) moveTo(t *testing.T, to string) string {
	t.Helper()
	f.command(t, "disconnect")
	out := f.command(t, "position", "set", to, "--yes")
	f.command(t, "connect")
	return out
}

// rows returns the events of table t, once the stream has all that is committed.
func (f *fixture) rows(t *testing.T) []rig.Message {
	t.Helper()
	f.ledger.Sync(t, f.stream)
	var rows []rig.Message
	for _, m := range f.stream.Read(t, 1) {
		if m.Table == "t" && m.Op != event.DDL {
			rows = append(rows, m)
		}
	}
	return rows
}

// expect requires that the events of table t have exactly these ids, such as "1 2 3", and returns them.
func (f *fixture) expect(t *testing.T, want string) []rig.Message {
	t.Helper()
	rows := f.rows(t)
	var ids []string
	for _, m := range rows {
		var key struct{ ID json.Number }
		check(t, json.Unmarshal(m.Key, &key))
		ids = append(ids, key.ID.String())
	}
	if got := strings.Join(ids, " "); got != want {
		t.Fatalf("the stream has the rows %q, want %q", got, want)
	}
	return rows
}

func mark(m rig.Message) string { return event.Mark(m.ID, m.Time, m.Clock) }

// requireGrowingMarks checks the marks of each table's changes.
func requireGrowingMarks(t *testing.T, messages []rig.Message) {
	t.Helper()
	last := map[string]string{}
	for _, m := range messages {
		if mark(m) <= last[m.Table] {
			t.Fatalf("%s has the mark %q after %q", m.ID, mark(m), last[m.Table])
		}
		last[m.Table] = mark(m)
	}
}

func refuseText(t *testing.T, got, text string) {
	t.Helper()
	if strings.Contains(got, text) {
		t.Fatalf("%q has %q", got, text)
	}
}

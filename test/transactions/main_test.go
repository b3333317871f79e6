// Package transactions drives the built binary through every way in which a
// server frames a transaction. Cases are chosen by what the server supports.
package transactions

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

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

func newServer(t rig.T, flags ...string) *rig.MySQLServer {
	return rig.MySQL(t, append(flags, "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--max-allowed-packet=128M")...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is an environment that reads one database. That has an InnoDB table
// t, a MyISAM table m, and a table that marks the end of each expectation.
type fixture struct {
	*rig.Env
	mysql  *rig.MySQLServer
	stream *rig.Stream
	marks  int
	seen   int // events that expect has accounted for
	// prepared holds the session of each XA branch.
	prepared map[string]*sql.Conn
}

var nameCount atomic.Int64

// newFixture starts no replica. The database has the environment's name.
func newFixture(t *testing.T, server *rig.MySQLServer, label string) *fixture {
	t.Helper()
	name := fmt.Sprintf("%s_%d", label, nameCount.Add(1))
	f := &fixture{
		Env:   rig.NewEnv(name, server.URL(), shared.etcd.Endpoints(), shared.nats.URL()),
		mysql: server, stream: rig.NewStream(t, shared.nats.Conn(t), name), prepared: map[string]*sql.Conn{},
	}
	f.Settings["tables.include"], f.Settings["etcd.lease_ttl"], f.Plain = name+".*", rig.LongLease, true
	server.Exec(t, "CREATE DATABASE "+name)
	f.exec(t, "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)", "CREATE TABLE m (id INT PRIMARY KEY, v LONGTEXT) ENGINE = MyISAM",
		"CREATE TABLE mark (id INT PRIMARY KEY)")
	return f
}

// lead adds a replica and waits until it leads.
func (f *fixture) lead(t *testing.T) *rig.Replica {
	t.Helper()
	r := f.Start(t, fmt.Sprint("n", len(f.Replicas)))
	r.Await(t, api.Streaming)
	return r
}

// takeOver kills the leader, calls meanwhile while nobody reads, and returns the successor once it streams.
func (f *fixture) takeOver(t *testing.T, leader *rig.Replica, meanwhile func()) *rig.Replica {
	t.Helper()
	leader.Kill(t)
	meanwhile()
	// No standby saw it go, so nobody else would cut the wait for its lease short.
	etcd := shared.etcd.Client(t)
	defer etcd.Close()
	resp, err := etcd.Get(t.Context(), "/binlogd/envs/"+f.Name+"/leader")
	check(t, err)
	for _, kv := range resp.Kvs {
		_, err = etcd.Revoke(t.Context(), clientv3.LeaseID(kv.Lease))
		check(t, err)
	}
	return f.lead(t)
}

// exec runs statements in one session on the fixture's database.
func (f *fixture) exec(t *testing.T, statements ...string) {
	t.Helper()
	f.mysql.Exec(t, append([]string{"USE " + f.Name}, statements...)...)
}

// insert is a statement that adds one row for each id.
func insert(table string, ids ...int) string {
	var rows []string
	for _, id := range ids {
		rows = append(rows, fmt.Sprintf("(%d)", id))
	}
	return "INSERT " + table + " (id) VALUES " + strings.Join(rows, ", ")
}

// expect requires exactly these events since its last call, and returns them.
// Each is written as in brief, and they are joined by commas.
func (f *fixture) expect(t *testing.T, want string) []rig.Message {
	t.Helper()
	f.marks++
	f.exec(t, insert("mark", f.marks))
	f.stream.AwaitLast(t, f.Name, "mark", event.Insert, func(e event.Event) bool { return id(t, e) == f.marks })
	all := f.stream.Read(t, f.seen+1)
	fresh := all[f.seen : len(all)-1]
	f.seen = len(all)
	var got []string
	for _, m := range fresh {
		got = append(got, brief(t, m.Event))
	}
	if got := strings.Join(got, ", "); got != want {
		t.Fatalf("the stream has\n\t%s\nwant\n\t%s", got, want)
	}
	return fresh
}

// brief gives "insert t 1" or "create t", with a "!" on a transaction's last event.
func brief(t *testing.T, e event.Event) string {
	text := e.Op + " " + e.Table
	if e.Op == event.DDL {
		text = e.Action + " " + e.Table
	} else if e.Key != nil {
		text += fmt.Sprint(" ", id(t, e))
	}
	if e.Commit {
		text += "!"
	}
	return text
}

func id(t *testing.T, e event.Event) int {
	var key struct{ ID int }
	check(t, json.Unmarshal(e.Key, &key))
	return key.ID
}

// value returns column v of a row.
func value(t *testing.T, row json.RawMessage) string {
	t.Helper()
	var columns struct{ V string }
	check(t, json.Unmarshal(row, &columns))
	return columns.V
}

// requireLogged makes sure that a case meets what it is about: an event of the
// shared server's binlog whose type and description contain text.
func requireLogged(t *testing.T, text string) {
	t.Helper()
	for _, events := range shared.mysql.BinlogEvents(t) {
		for _, e := range events {
			if strings.Contains(e["Event_type"]+" "+e["Info"]+";", text) {
				return
			}
		}
	}
	t.Errorf("the binlog has no %q", text)
}

// command runs the binary with the fixture's settings, and returns its standard output.
func (f *fixture) command(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), rig.PlainBinary(t), args...)
	cmd.Env, cmd.Stderr = f.Settings.Environ(), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("binlogd %v: %v\n%s", args, err, &stderr)
	}
	return out
}

func awaitWarning(t *testing.T, r *rig.Replica, text string) (warning string) {
	t.Helper()
	r.AwaitStatus(t, "warn of "+text, func(s api.Status) bool {
		i := slices.IndexFunc(s.Warnings, func(w string) bool { return strings.Contains(w, text) })
		if i >= 0 {
			warning = s.Warnings[i]
		}
		return i >= 0
	})
	return warning
}

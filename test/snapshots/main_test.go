// Package snapshots drives the built binary through snapshots and changes of position.
package snapshots

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/testbed/rig/sqlgen"
	"github.com/binlogd/binlogd/pkg/event"
)

var shared struct {
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
}

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		sqlgen.Defaults(t, 8)
		shared.mysql, shared.etcd, shared.nats = newServer(t), rig.Etcd(t), rig.NATS(t)
	})
}

// newServer has defaults that a snapshot must not inherit.
func newServer(t rig.T) *rig.MySQLServer {
	return rig.MySQL(t, "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--max-allowed-packet=64M",
		"--transaction-isolation=READ-UNCOMMITTED", "--default-time-zone=+05:45")
}

func check(t rig.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// fixture is an environment that reads the databases whose names begin with its own.
type fixture struct {
	*rig.Env
	mysql  *rig.MySQLServer
	leader *rig.Replica
	cursor *rig.Cursor
	// events holds all that has been read from the stream.
	events []rig.Message
}

var nameCount atomic.Int64

func uniqueName(label string) string { return fmt.Sprintf("%s_%d_", label, nameCount.Add(1)) }

// newFixture creates the database and fills it by statements. It starts no replica.
func newFixture(t *testing.T, server *rig.MySQLServer, statements ...string) *fixture {
	t.Helper()
	name := uniqueName("db")
	f := &fixture{Env: rig.NewEnv(name, server.URL(), shared.etcd.Endpoints(), shared.nats.URL()), mysql: server}
	f.Settings["tables.include"] = name + "*.*"
	// A busy machine must not end a run or a term, which would read a chunk twice.
	f.Settings["source.timeout"], f.Settings["nats.timeout"], f.Settings["etcd.lease_ttl"] = "30s", "30s", "5m"
	server.Exec(t, "CREATE DATABASE "+name)
	f.unlogged(t, statements...)
	return f
}

func (f *fixture) start(t *testing.T) *fixture {
	t.Helper()
	f.leader = f.Start(t, "a")
	f.leader.Await(t, api.Streaming)
	f.cursor = rig.NewStream(t, shared.nats.Conn(t), f.Name).Cursor(t)
	return f
}

func (f *fixture) exec(t rig.T, statements ...string) {
	t.Helper()
	f.mysql.Exec(t, append([]string{sqlgen.Session, "USE " + f.Name}, statements...)...)
}

// unlogged makes rows that only a snapshot can find, and that no other test's replica has to pass over.
func (f *fixture) unlogged(t rig.T, statements ...string) {
	t.Helper()
	f.mysql.Unlogged(t, append([]string{sqlgen.Session, "USE " + f.Name}, statements...)...)
}

// depose kills or freezes the leader, and then ends its long lease.
func (f *fixture) depose(t *testing.T, how func(rig.T)) {
	t.Helper()
	etcd := shared.etcd.Client(t)
	leader, err := etcd.Get(t.Context(), "/binlogd/envs/"+f.Name+"/leader")
	check(t, err)
	how(t)
	_, _ = etcd.Revoke(t.Context(), clientv3.LeaseID(leader.Kvs[0].Lease)) // a standby may have been quicker
}

// filled is the statements that make a table of (id, v) with so many rows.
func filled(table string, rows int) []string {
	return []string{"CREATE TABLE " + table + " (id INT PRIMARY KEY, v INT)", "INSERT " + table + " SELECT n, 0 FROM " + rig.Numbers(rows)}
}

// ask queues a snapshot of the fixture's tables of that pattern. more holds further fields of the request.
func (f *fixture) ask(t rig.T, table string, more ...string) string {
	t.Helper()
	return f.askFor(t, f.Name+"."+table, more...)
}

func (f *fixture) askFor(t rig.T, pattern string, more ...string) string {
	t.Helper()
	body := "{" + strings.Join(append(more, `"tables": ["`+pattern+`"]`), ", ") + "}"
	code, answer := f.leader.Request(t, http.MethodPost, "/v1/snapshots", body)
	var s api.Snapshot
	if err := json.Unmarshal(answer, &s); err != nil || code != http.StatusOK {
		t.Fatalf("%s gives %d: %s", body, code, answer)
	}
	return s.ID
}

func (f *fixture) await(t rig.T, id, what string, ok func(api.Snapshot) bool) (found api.Snapshot) {
	t.Helper()
	rig.Eventually(t, "the snapshot to "+what, func() error {
		status, err := f.leader.TryStatus(t.Context())
		if i := slices.IndexFunc(status.Snapshots, func(s api.Snapshot) bool { return s.ID == id }); i >= 0 {
			found = status.Snapshots[i]
			if ok(found) {
				return nil
			} else if found.State.Over() {
				t.Fatalf("the snapshot was to %s, but is %+v", what, found)
			}
		}
		return fmt.Errorf("it is %+v, and the environment %s %s (%w)", found, status.EnvState, status.Error, err)
	})
	return found
}

func (f *fixture) awaitState(t rig.T, id string, state api.SnapshotState) api.Snapshot {
	t.Helper()
	return f.await(t, id, "be "+string(state), func(s api.Snapshot) bool { return s.State == state })
}

func (f *fixture) awaitRows(t rig.T, id string, rows uint64) api.Snapshot {
	t.Helper()
	return f.await(t, id, fmt.Sprint("publish ", rows, " rows"), func(s api.Snapshot) bool { return s.Rows >= rows })
}

// drain returns the events since its last call.
func (f *fixture) drain(t rig.T) []rig.Message {
	t.Helper()
	end := uniqueName(f.Name + "end")
	f.mysql.Exec(t, "CREATE DATABASE "+end)
	fresh := f.cursor.Until(t, func(m rig.Message) bool { return m.DB == end })
	fresh = fresh[:len(fresh)-1]
	f.events = append(f.events, fresh...)
	return fresh
}

// audit requires that all events so far replay to what SELECT gives, and that no read contradicts an earlier event.
func (f *fixture) audit(t rig.T) {
	t.Helper()
	f.drain(t)
	mirror := rig.Mirror{Partial: true}
	mirror.Replay(t, f.events...)
	check(t, mirror.Compare(f.mysql.Select(t, f.Name)))
}

func reads(messages []rig.Message) []rig.Message {
	return slices.DeleteFunc(slices.Clone(messages), func(m rig.Message) bool { return m.Op != event.Read })
}

// command runs the binary with the fixture's settings. It requires an exit code, and returns all output.
func (f *fixture) command(t *testing.T, code int, input string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.Binary(t), args...)
	cmd.Env, cmd.Stdin = f.Settings.Environ(), strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("binlogd %q: %v, want exit code %d\n%s", args, err, code, out)
	}
	return string(out)
}

func mention(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

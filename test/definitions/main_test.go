// Package definitions checks, through the built binary, that a server without row metadata gives the same events as one
// with it, and that no row is read under a wrong definition. It also checks what else depends on following DDL: that hidden
// columns stay hidden, and that tables are published as SELECT shows them.
package definitions

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// The servers that tests share. mysql logs no row metadata, and full logs all that it can.
var (
	mysql, full *rig.MySQLServer
	etcd        *rig.EtcdServers
	nats        *rig.NATSServers
)

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		mysql = serverWithoutMetadata(t)
		full = serverWithMetadata(t)
		etcd = rig.Etcd(t)
		nats = rig.NATS(t)
	})
}

func serverWithMetadata(t rig.T, flags ...string) *rig.MySQLServer {
	return startServer(t, rig.Full, rig.NoGTIDs, flags)
}

func serverWithoutMetadata(t rig.T, flags ...string) *rig.MySQLServer {
	return startServer(t, rig.NoMetadata, rig.AsInstalled, flags)
}

// startServer lets the default setup decide only whether there are GTIDs. No test here crashes a server, so it syncs nothing.
func startServer(t rig.T, withGTIDs, without rig.Setup, flags []string) *rig.MySQLServer {
	setup := withGTIDs
	if s := rig.DefaultSetup(t); s == rig.NoGTIDs || s == rig.AsInstalled {
		setup = without
	}
	return setup.MySQL(t, append(flags, "--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0")...)
}

var nameCount atomic.Int64

// uniqueName returns a name that does not begin another.
func uniqueName(label string) string { return fmt.Sprintf("%s_%d_", label, nameCount.Add(1)) }

// fixture is an environment that selects the databases whose names begin with its own name. One has just that name.
type fixture struct {
	*rig.Env
	server  *rig.MySQLServer
	replica *rig.Replica
	cursor  *rig.Cursor
}

// newFixture runs statements that the binlog does not show, so binlogd can know their tables only from the catalogue.
// It starts no replica.
func newFixture(t *testing.T, server *rig.MySQLServer, statements ...string) *fixture {
	t.Helper()
	f := &fixture{Env: rig.NewEnv(uniqueName("db"), server.URL(), etcd.Endpoints(), nats.URL()), server: server}
	f.Settings["tables.include"] = f.Name + "*.*"
	f.Settings["etcd.lease_ttl"] = rig.LongLease
	server.Unlogged(t, "CREATE DATABASE "+f.Name+" CHARACTER SET cp1251")
	f.unlogged(t, statements...)
	return f
}

// start adds a replica, and waits until it streams.
func (f *fixture) start(t *testing.T) *fixture {
	t.Helper()
	f.replica = f.Start(t, uniqueName("node"))
	f.replica.Await(t, api.Streaming)
	return f
}

func (f *fixture) exec(t *testing.T, statements ...string) {
	t.Helper()
	f.server.Exec(t, append([]string{"USE " + f.Name}, statements...)...)
}

func (f *fixture) unlogged(t *testing.T, statements ...string) {
	t.Helper()
	f.exec(t, append([]string{"SET sql_log_bin = 0"}, statements...)...)
}

// whileDown makes a backlog.
func (f *fixture) whileDown(t *testing.T, statements ...string) {
	t.Helper()
	f.replica.Stop(t)
	f.exec(t, statements...)
	f.replica.Start(t)
}

// mark logs an event that a test can wait for, and returns its database.
func (f *fixture) mark(t *testing.T) string {
	t.Helper()
	db := uniqueName(f.Name + "mark")
	f.server.Exec(t, "CREATE DATABASE "+db)
	return db
}

// rows describes the rows that messages insert, each as its table and its JSON.
func rows(messages []rig.Message) []string {
	var described []string
	for _, m := range messages {
		if m.Op == event.Insert {
			described = append(described, m.Table+" "+string(m.After))
		}
	}
	return described
}

// news waits for all that has been logged, and returns the events since its last call. A halt fails it.
func (f *fixture) news(t *testing.T) []rig.Message {
	t.Helper()
	if f.cursor == nil {
		f.cursor = f.stream(t).Cursor(t, f.replica)
	}
	mark := f.mark(t)
	messages := f.cursor.Until(t, func(m rig.Message) bool { return m.DB == mark })
	return slices.DeleteFunc(messages, func(m rig.Message) bool { return m.DB == mark })
}

// expect requires the rows that the news insert.
func (f *fixture) expect(t *testing.T, want ...string) {
	t.Helper()
	requireLines(t, rows(f.news(t)), want)
}

func requireLines(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// crash kills the replica, and spares the next one the wait for its lease.
func (f *fixture) crash(t *testing.T) {
	t.Helper()
	etcd.KillLeader(t, f.Name, f.replica)
}

// snapshot returns the rows that a snapshot of the fixture's database reads.
func (f *fixture) snapshot(t *testing.T) []rig.Message {
	t.Helper()
	f.replica.Post(t, "/v1/snapshots", `{"tables": ["`+f.Name+`.*"]}`)
	f.replica.AwaitStatus(t, "end the snapshot", func(s api.Status) bool { return s.Snapshots[len(s.Snapshots)-1].State.Over() })
	return f.news(t)
}

// onBoth runs a test on a server without row metadata, and on one with it.
func onBoth(t *testing.T, test func(t *testing.T, server *rig.MySQLServer)) {
	t.Parallel()
	for name, server := range map[string]*rig.MySQLServer{"without metadata": mysql, "with metadata": full} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if server == full {
				server.SkipOn57(t, "row metadata")
			}
			test(t, server)
		})
	}
}

func (f *fixture) stream(t *testing.T) *rig.Stream { return rig.NewStream(t, nats.Conn(t), f.Name) }

// awaitHalt waits for a halt that concerns a table, and returns its reason.
func (f *fixture) awaitHalt(t *testing.T, table string) string {
	t.Helper()
	return f.replica.AwaitStatus(t, "halt at "+table, func(s api.Status) bool {
		return s.State == api.Halted && strings.Contains(s.Error, table)
	}).Error
}

// try runs the binary with the fixture's settings, and returns all its output.
func (f *fixture) try(t *testing.T, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), rig.Binary(t), args...)
	cmd.Env = f.Settings.Environ()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (f *fixture) command(t *testing.T, args ...string) string {
	t.Helper()
	out, err := f.try(t, args...)
	if err != nil {
		t.Fatalf("binlogd %q: %v\n%s", args, err, out)
	}
	return out
}

func mention(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Most tests use this table. Each value of its row needs something that a bare table map lacks: a sign, labels, and the
// database's character set.
const (
	columns = "(id TINYINT UNSIGNED PRIMARY KEY, kind ENUM('a', 'b'), word VARCHAR(8))"
	values  = "VALUES (200, 'b', 'да')"
	image   = `{"id":200,"kind":"b","word":"да"}`
)

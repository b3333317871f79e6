// Package copies checks notices, backfills and handler.Copy through the built binary.
package copies

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// The servers that tests share. installed has its own defaults.
var (
	mysql, installed *rig.MySQLServer
	etcd             *rig.EtcdServers
	nats             *rig.NATSServers
)

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		unsynced := []string{"--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0"}
		mysql = rig.MySQL(t, unsynced...)
		installed = mysql
		if rig.DefaultSetup(t) != rig.AsInstalled {
			installed = rig.AsInstalled.MySQL(t, unsynced...)
		}
		etcd = rig.Etcd(t)
		nats = rig.NATS(t)
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var nameCount atomic.Int64

// fixture is an environment that selects the database of its own name, but for the tables named "unselected…".
type fixture struct {
	*rig.Env
	server  *rig.MySQLServer
	js      jetstream.JetStream
	replica *rig.Replica
	// read is the sequence up to which news has returned the stream.
	read uint64
}

func newFixture(t *testing.T, server *rig.MySQLServer, statements ...string) *fixture {
	t.Helper()
	name := fmt.Sprintf("db%d", nameCount.Add(1))
	f := &fixture{Env: rig.NewEnv(name, server.URL(), etcd.Endpoints(), nats.URL()), server: server, js: nats.JetStream(t)}
	f.Settings["tables.include"] = name + ".*"
	f.Settings["tables.exclude"] = name + ".unselected*"
	f.Settings["etcd.lease_ttl"] = rig.LongLease
	server.Exec(t, "CREATE DATABASE "+name)
	f.exec(t, append(statements, "CREATE TABLE marks (id INT AUTO_INCREMENT PRIMARY KEY)")...)
	return f
}

func (f *fixture) start(t *testing.T) *fixture {
	t.Helper()
	f.replica = f.Start(t, fmt.Sprint("node", nameCount.Add(1)))
	f.replica.Await(t, api.Streaming)
	return f
}

// crash kills the replica, and spares the next one the wait for its lease.
func (f *fixture) crash(t *testing.T) *fixture {
	t.Helper()
	etcd.KillLeader(t, f.Name, f.replica)
	return f
}

func (f *fixture) exec(t *testing.T, statements ...string) {
	t.Helper()
	f.server.Exec(t, append([]string{"USE " + f.Name}, statements...)...)
}

func (f *fixture) command(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.Binary(t), args...)
	cmd.Env = f.Settings.Environ()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("binlogd %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func (f *fixture) stream(t *testing.T) jetstream.Stream {
	t.Helper()
	stream, err := f.js.Stream(t.Context(), event.StreamName(f.Name))
	check(t, err)
	return stream
}

// message is any but a record.
type message struct {
	event.Topic
	data []byte
}

// news waits for all that has been logged, and returns the messages since its last call.
func (f *fixture) news(t *testing.T) (messages []message) {
	t.Helper()
	f.exec(t, "INSERT marks VALUES ()")
	stream := f.stream(t)
	rig.Eventually(t, "the mark", func() error {
		for {
			m, err := stream.GetMsg(t.Context(), f.read+1)
			if err != nil {
				return err
			}
			f.read++
			topic, ok := event.ParseAnySubject(m.Subject)
			if topic.Table.Table == "marks" && topic.Op == event.Insert {
				return nil
			}
			if ok && topic.Table.Table != "marks" {
				messages = append(messages, message{topic, m.Data})
			}
		}
	})
	return messages
}

// notices describes the notices among the news.
func (f *fixture) notices(t *testing.T) (lines []string) {
	t.Helper()
	for _, m := range f.news(t) {
		if m.Op == event.NoticeOp {
			lines = append(lines, describe(t, m))
		}
	}
	return lines
}

func describe(t *testing.T, m message) string {
	t.Helper()
	var n event.Notice
	check(t, json.Unmarshal(m.data, &n))
	line := fmt.Sprint(n.Table, " ", n.Notice, " ", n.Reason, n.Action, n.For, " ", string(n.Where), " ", string(n.Set))
	if n.Complete != nil {
		line += fmt.Sprint(*n.Complete)
	}
	return strings.Join(strings.Fields(line), " ")
}

func (f *fixture) expect(t *testing.T, after string, want ...string) {
	t.Helper()
	if got := f.notices(t); !slices.Equal(got, want) {
		t.Errorf("after %s, the notices are %q, want %q", after, got, want)
	}
}

func logsCascades(server *rig.MySQLServer) bool { return server.MySQLAtLeast(9, 6) }

// fill returns an INSERT of count rows. Its values may use n, which counts from 0.
func fill(table, values string, count int) string {
	return "INSERT " + table + " SELECT " + values + " FROM (SELECT n - 1 AS n FROM " + rig.Numbers(count) + ") AS counted"
}

// Package test drives the built binary against real MySQL, etcd and NATS.
package test

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// servers is what an environment depends on.
type servers struct {
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
}

// shared serves every test that does not break or reconfigure a server.
var shared servers

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		shared = servers{mysql: rig.MySQL(t), etcd: rig.Etcd(t), nats: rig.NATS(t)}
	})
}

// withMySQL is s with another source.
func (s servers) withMySQL(mysql *rig.MySQLServer) servers {
	s.mysql = mysql
	return s
}

// writerPause gives a steady writer about fifty transactions a second.
const writerPause = 20 * time.Millisecond

// fixture is an environment that reads one database, with a ledger in it.
type fixture struct {
	*rig.Env
	servers
	db     string
	ledger *rig.Ledger
	stream *rig.Stream
}

var nameCount atomic.Int64

// uniqueName keeps tests apart on shared servers, also under -count.
func uniqueName(label string) string { return fmt.Sprintf("%s_%d", label, nameCount.Add(1)) }

// newFixture gives a test its own database, etcd prefix and stream. It starts no replica.
func (s servers) newFixture(t *testing.T, label string) *fixture {
	t.Helper()
	f := &fixture{servers: s, db: uniqueName(label)}
	f.ledger = rig.NewLedger(t, s.mysql, f.db)
	return f.sibling(t, label)
}

// sibling is a new environment on the same database and etcd prefix.
func (f *fixture) sibling(t *testing.T, label string) *fixture {
	t.Helper()
	g := *f
	g.Env = rig.NewEnv(uniqueName(label), f.mysql.URL(), f.etcd.Endpoints(), f.nats.URL())
	g.Settings["tables.include"] = f.db + ".*"
	g.Settings["etcd.prefix"] = "/" + f.db
	g.stream = rig.NewStream(t, f.nats.Conn(t), g.Name)
	return &g
}

// leases returns the leases that hold keys under the fixture's etcd prefix.
func (f *fixture) leases(t *testing.T) []clientv3.LeaseID {
	t.Helper()
	client := f.etcd.Client(t)
	defer client.Close()
	resp, err := client.Get(t.Context(), f.Settings["etcd.prefix"]+"/", clientv3.WithPrefix())
	if err != nil {
		t.Fatal(err)
	}
	var leases []clientv3.LeaseID
	for _, kv := range resp.Kvs {
		if id := clientv3.LeaseID(kv.Lease); id != clientv3.NoLease && !slices.Contains(leases, id) {
			leases = append(leases, id)
		}
	}
	return leases
}

// registered reports whether the source lists a reader with the server id.
func registered(t *testing.T, source *rig.MySQLServer, id uint32) bool {
	t.Helper()
	column := "Server_id"
	if source.MySQLAtLeast(8, 0, 23) {
		column = "Server_Id"
	}
	listed := source.Rows(t, source.Worded("SHOW REPLICAS"))
	return slices.ContainsFunc(listed, func(row map[string]string) bool { return row[column] == formatID(id) })
}

func awaitRegistered(t *testing.T, source *rig.MySQLServer, id uint32) {
	t.Helper()
	rig.Eventually(t, "the source to list a reader", func() error {
		if !registered(t, source, id) {
			return fmt.Errorf("none has server id %d", id)
		}
		return nil
	})
}

func formatID(id uint32) string { return strconv.FormatUint(uint64(id), 10) }

// stopCleanly sends SIGTERM and requires exit code 0.
func stopCleanly(t *testing.T, r *rig.Replica) {
	t.Helper()
	if code := r.Stop(t); code != 0 {
		t.Errorf("%s exits with %d on SIGTERM, want 0", r.Name, code)
	}
}

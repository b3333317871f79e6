package schemas

import (
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

var shared struct {
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
}

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		shared.mysql, shared.etcd, shared.nats = rig.MySQL(t), rig.Etcd(t), rig.NATS(t, "max_payload: 64KB")
	})
}

// newEnv returns an environment that reads a new database of the same name.
func newEnv(t *testing.T, name string, statements ...string) *rig.Env {
	shared.mysql.Exec(t, append([]string{"CREATE DATABASE " + name, "USE " + name}, statements...)...)
	env := rig.NewEnv(name, shared.mysql.URL(), shared.etcd.Endpoints(), shared.nats.URL())
	env.Settings["tables.include"], env.Settings["etcd.lease_ttl"] = name+".*", rig.LongLease
	return env
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Package debezium drives the built binary with nats.format set to debezium.
package debezium

import (
	"encoding/json"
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
		shared.mysql = rig.MySQL(t, "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0")
		shared.etcd, shared.nats = rig.Etcd(t), rig.NATS(t)
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newEnv creates a database, and describes an environment of the same name that reads it.
func newEnv(t *testing.T, name string) *rig.Env {
	t.Helper()
	shared.mysql.Exec(t, "CREATE DATABASE "+name)
	env := rig.NewEnv(name, shared.mysql.URL(), shared.etcd.Endpoints(), shared.nats.URL())
	env.Settings["tables.include"], env.Settings["nats.format"] = name+".*", "debezium"
	return env
}

// exec runs statements in a session that lets zero dates in.
func exec(t *testing.T, db string, statements ...string) {
	t.Helper()
	shared.mysql.Exec(t, append([]string{"SET sql_mode = '', time_zone = '+00:00'", "USE " + db}, statements...)...)
}

// envelope is an event as a consumer of Debezium's reads it.
type envelope struct {
	Op            string
	Before, After json.RawMessage
	Source        struct {
		Table    string
		Pos, Row int
	}
}

func open(t *testing.T, m rig.Message) (e envelope) {
	t.Helper()
	check(t, json.Unmarshal(m.Data, &e))
	return e
}

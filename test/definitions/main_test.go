// Package definitions checks, through the built binary, that a server without row metadata gives the same events as one
// with it, and that no row is read under a wrong definition.
package definitions

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// The servers that tests share.
var (
	etcd *rig.EtcdServers
	nats *rig.NATSServers
)

// unsynced are the flags of a server that no test crashes.
var unsynced = []string{"--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0"}

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		etcd = rig.Etcd(t)
		nats = rig.NATS(t)
	})
}

var nameCount atomic.Int64

// uniqueName returns a name that does not begin another.
func uniqueName(label string) string { return fmt.Sprintf("%s_%d_", label, nameCount.Add(1)) }

// Package values checks, through the built binary, that events say what the
// source holds: every type, row image, name and kind of DDL.
package values

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/testbed/rig/sqlgen"
	"github.com/binlogd/binlogd/pkg/event"
)

// The servers that all tests share.
var (
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
)

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		sqlgen.Defaults(t, 20)
		mysql, etcd, nats = rig.MySQL(t, "--innodb-flush-log-at-trx-commit=0"), rig.Etcd(t), rig.NATS(t)
	})
}

var nameCount atomic.Int64

func uniqueName(label string) string { return fmt.Sprintf("%s_%d_", label, nameCount.Add(1)) }

// fixture is a streaming replica with a database of its own.
type fixture struct {
	*rig.Replica
	*rig.Cursor
	env, db string
}

// newFixture selects the databases whose names begin with that of the fixture's.
func newFixture(t *testing.T, label string) *fixture {
	t.Helper()
	db := uniqueName(label)
	mysql.Exec(t, "CREATE DATABASE "+db)
	return follow(t, db, db+"*.*")
}

func follow(t *testing.T, db, include string) *fixture {
	t.Helper()
	env := rig.NewEnv(uniqueName("env"), mysql.URL(), etcd.Endpoints(), nats.URL())
	r := env.Start(t, "a", rig.Settings{"tables.include": include, "etcd.lease_ttl": rig.LongLease})
	r.Await(t, api.Streaming)
	return &fixture{Replica: r, Cursor: rig.NewStream(t, nats.Conn(t), env.Name).Cursor(t, r), env: env.Name, db: db}
}

// run executes statements in one session and returns all their events.
func (f *fixture) run(t *testing.T, statements ...string) []rig.Message {
	t.Helper()
	mysql.Exec(t, append([]string{"USE " + sqlgen.Quote(f.db)}, statements...)...)
	end := uniqueName(f.db + "end")
	mysql.Exec(t, "CREATE DATABASE "+end)
	messages := f.Until(t, func(m rig.Message) bool { return m.DB == end })
	if err := rig.CheckFraming(messages); err != nil {
		t.Error(err)
	}
	return messages[:len(messages)-1]
}

// replay checks that messages, which are all that db has had, give what SELECT gives.
func replay(t *testing.T, db string, messages []rig.Message) {
	t.Helper()
	var mirror rig.Mirror
	mirror.Replay(t, messages...)
	// A copy would read the table again for each.
	if i := slices.IndexFunc(messages, func(m rig.Message) bool { return m.Partial }); i >= 0 {
		t.Errorf("a row that was logged whole is called partial: %.500s", messages[i].Data)
	}
	if err := mirror.Compare(mysql.Select(t, db)); err != nil {
		t.Error(err)
	}
}

// expect compares messages with a list such as "insert a; rename b from a". A
// table elsewhere has the rest of its database's name in front: "x/a".
func (f *fixture) expect(t *testing.T, messages []rig.Message, want string) {
	t.Helper()
	name := func(db, table string) string {
		if db == f.db {
			return table
		}
		return strings.TrimPrefix(db, f.db) + "/" + table
	}
	var got []string
	for _, m := range messages {
		word := m.Op
		if m.Op == event.DDL {
			word = m.Action
		}
		word += " " + name(m.DB, m.Table)
		if m.From != nil {
			word += " from " + name(m.From.DB, m.From.Table)
		}
		got = append(got, word)
	}
	if got := strings.Join(got, "; "); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

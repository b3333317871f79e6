package test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// remedySQL finds the statements in a halt's message.
var remedySQL = regexp.MustCompile(`\b(?:SET (?:GLOBAL|PERSIST)|GRANT) [^;]+;`)

func TestUnfitSourceHaltsWithTheSQLThatMendsIt(t *testing.T) {
	t.Parallel()
	source := rig.AsInstalled.MySQL(t)
	faults := map[string][]string{
		"statement format":        {"SET GLOBAL binlog_format = STATEMENT"},
		"no replication grants":   {"REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM " + rig.User},
		"no sight of definitions": {"REVOKE SELECT ON *.* FROM " + rig.User},
	}
	for name, fault := range faults {
		mended := t.Run(name, func(t *testing.T) {
			f := shared.withMySQL(source).newFixture(t, "halt").steady()
			source.Unlogged(t, fault...)
			r := f.Start(t, "a")
			status := r.Await(t, api.Halted)
			awaitReady(t, r)
			r.AwaitMetric(t, "binlogd_state", is(1), "state=halted")

			remedy := remedySQL.FindAllString(status.Error, -1)
			if len(remedy) == 0 {
				t.Fatalf("the halt offers no SQL: %s", status.Error)
			}
			source.Exec(t, remedy...)
			// These rows come before the replica tries again.
			source.DB.SetMaxIdleConns(0) // an old session keeps the old binlog_format
			f.ledger.Insert(t, 3)
			if name != "statement format" { // one wait for the replica's own retry is enough
				r.Post(t, "/v1/connect", "")
			}
			r.AwaitStatus(t, "stream without an error", func(s api.Status) bool {
				return s.State == api.Streaming && s.Error == ""
			})
			f.ledger.Audit(t, f.stream)
		})
		if !mended {
			return // the other cases need a sound server
		}
	}
}

// MySQL and MariaDB refuse these accounts with different codes, and at different moments.
func TestUnfitSourceAccountHalts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ fault, remedy string }{
		"locked":  {"ACCOUNT LOCK", "ACCOUNT UNLOCK"},
		"expired": {"PASSWORD EXPIRE", "IDENTIFIED BY '" + rig.Password + "'"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := shared.newFixture(t, name).steady()
			f.mysql.Unlogged(t, "CREATE USER "+f.db+" IDENTIFIED BY '"+rig.Password+"'",
				"GRANT REPLICATION SLAVE, REPLICATION CLIENT, SELECT ON *.* TO "+f.db, "ALTER USER "+f.db+" "+c.fault)
			r := f.Start(t, "a", rig.Settings{"source.url": "mysql://" + f.db + ":" + rig.Password + "@" + f.mysql.Addr})
			awaitHalt(t, r, "refused the login")

			f.mysql.Unlogged(t, "ALTER USER "+f.db+" "+c.remedy)
			r.Post(t, "/v1/connect", "")
			r.Await(t, api.Streaming)
		})
	}
}

// The leader that hands over is the only replica that has the stream, and is no standby yet.
func TestTheOnlyStandbyMakesNoStreamOnAnotherNATS(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "astray").steady()
	elsewhere := rig.NATS(t)
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	f.ledger.Sync(t, f.stream)
	astray := f.Start(t, "astray", rig.Settings{"nats.url": elsewhere.URL()})
	awaitStandbys(t, a, 1)
	awaitWarning(t, astray, "does not hear the leader through NATS")

	// The order goes straight to etcd, so that nothing checks its target first.
	client := f.etcd.Client(t)
	view, err := store.Env{Client: client, Prefix: f.Settings["etcd.prefix"], Name: f.Name, Timeout: rig.Patience}.Read(t.Context())
	must(t, err)
	order := store.Switchover{Term: view.Term, To: view.Standbys()[0]}
	_, err = client.Put(t.Context(), f.etcdKey("switchover"), string(record.Encode(order)))
	must(t, err)
	rig.Eventually(t, "the standby to lead, and halt", func() error {
		if !strings.Contains(astray.Log(t), "lacks the stream") {
			return errors.New("its log does not say so")
		}
		return nil
	})
	f.ledger.Insert(t, 3)
	f.ledger.Audit(t, f.stream)
	if _, err := elsewhere.JetStream(t).Stream(t.Context(), event.StreamName(f.Name)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking for a stream on the other NATS gives %v", err)
	}
}

package test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

const (
	revokeReplication = "REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM " + rig.User
	grantReplication  = "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + rig.User
)

func TestDevOnAServerAsInstalled(t *testing.T) {
	t.Parallel()
	db := rig.AsInstalled.MySQL(t)
	db.Exec(t, "CREATE DATABASE shop",
		"CREATE TABLE shop.orders (id INT UNSIGNED PRIMARY KEY, status ENUM('new', 'paid'), city VARCHAR(20))",
		"INSERT INTO shop.orders VALUES (1, 'paid', 'Bern')",
		// The grants of the manual's first page.
		"REVOKE SELECT ON *.* FROM "+rig.User, "GRANT REFERENCES ON *.* TO "+rig.User)
	dev := invoke(t, nil, "dev", "--source", db.URL(), "--etcd-port", "0", "--nats-port", "0", "--admin-listen", "127.0.0.1:0")
	tail := invoke(t, nil, strings.Fields(dev.await(dev.stdout, `binlogd (tail .*)\n`)+" --all --count 1")...)
	dev.await(dev.stderr, "streaming")
	db.Exec(t, "INSERT INTO shop.orders VALUES (4000000000, 'new', 'Zürich')")
	if out := tail.exit(0, ""); !strings.HasSuffix(out, `  {"id":4000000000,"status":"new","city":"Zürich"}`+"\n") {
		t.Errorf("tail printed %q", out)
	}
	dev.interrupt(syscall.SIGTERM)
	if log := dev.read(dev.stderr); strings.Contains(log, "halted") {
		t.Errorf("it halted on the way:\n%s", log)
	}
}

// The cases follow each other on a server of their own, which they break and mend.
func TestLatestIsTheFirstContact(t *testing.T) {
	t.Parallel()
	source := rig.AsInstalled.MySQL(t)
	source.DB.SetMaxIdleConns(0) // an old session keeps the old binlog_format
	// halted leaves an environment that has halted at its first contact, and has no replica running.
	halted := func(t *testing.T, cause string, fault func(), settings ...rig.Settings) *fixture {
		t.Helper()
		f := shared.withMySQL(source).newFixture(t, "latest").steady()
		fault()
		r := f.Start(t, "a", settings...)
		awaitHalt(t, r, cause)
		stopCleanly(t, r)
		return f
	}
	exec := func(t *testing.T, statements ...string) func() { return func() { source.Unlogged(t, statements...) } }

	step(t, "across a setting and another replica", func(t *testing.T) {
		f := halted(t, "binlog_format", exec(t, "SET GLOBAL binlog_format = MIXED"))
		source.Unlogged(t, "SET GLOBAL binlog_format = ROW")
		f.ledger.Insert(t, 2)
		source.Rotate(t)
		f.ledger.Insert(t, 2)
		f.Start(t, "b").Await(t, api.Streaming)
		if first := f.ledger.Audit(t, f.stream)[0]; first.Table != "clock" || first.Op != "update" {
			t.Errorf("the stream begins before the contact, with %s", first.Data)
		}
	})

	step(t, "across a grant, with a snapshot", func(t *testing.T) {
		start := rig.Settings{"source.start": "snapshot"}
		f := halted(t, "replication grant", exec(t, revokeReplication), start)
		source.Unlogged(t, grantReplication)
		f.ledger.Insert(t, 2)
		f.Start(t, "b", start).AwaitStatus(t, "finish a snapshot", func(s api.Status) bool {
			return len(s.Snapshots) == 1 && s.Snapshots[0].State == api.Done
		})
		f.ledger.Sync(t, f.stream)
		f.ledger.AuditMessages(t, slices.DeleteFunc(f.stream.Read(t, 1), func(m rig.Message) bool { return m.Op == "read" }))
	})

	step(t, "across a restart that turns the binlog on", func(t *testing.T) {
		restart := func(args []string) {
			source.Stop(t)
			source.Args = args
			source.Start(t)
		}
		args := source.Args
		f := halted(t, "the binlog is off", func() { restart(append(slices.Clip(args), "--skip-log-bin", "--skip-log-slave-updates")) })
		restart(args)
		f.ledger.Insert(t, 2)
		f.Start(t, "b").Await(t, api.Streaming)
		f.ledger.Audit(t, f.stream)
	})

	step(t, "statements since then have one way on", func(t *testing.T) {
		f := halted(t, "binlog_format", exec(t, "SET GLOBAL binlog_format = STATEMENT"))
		source.Exec(t, "USE "+f.db, "CREATE TABLE notes (n INT)", "INSERT INTO notes VALUES (1)", "INSERT INTO notes VALUES (2)")
		source.Unlogged(t, "SET GLOBAL binlog_format = ROW")
		r := f.Start(t, "b")
		awaitHalt(t, r, "logged as a statement.*`binlogd position skip --all`")
		invoke(t, f.Settings, "position", "skip", "--all", "--yes").exit(0, "")
		r.Await(t, api.Streaming)
		f.ledger.Audit(t, f.stream)
	})

	step(t, "a purge since then is not passed over", func(t *testing.T) {
		f := halted(t, "binlog_format", exec(t, "SET GLOBAL binlog_format = MIXED"))
		source.Unlogged(t, "SET GLOBAL binlog_format = ROW")
		source.Exec(t, "CREATE TABLE "+f.db+".lost (n INT)", "FLUSH BINARY LOGS")
		purgeBinlog(t, source)
		f.ledger.Insert(t, 2)
		runCheck(t, 1, f.Settings).expect(t, "fail environment position: .*first reached it at")
		s := stop{fixture: f, leader: f.Start(t, "b")}
		s.followAdvice(t, awaitHalt(t, s.leader, "first reached it at"))
		f.ledger.Audit(t, f.stream)
	})

	step(t, "another database starts afresh", func(t *testing.T) {
		f := halted(t, "replication grant", exec(t, revokeReplication))
		shared.mysql.Exec(t, "CREATE DATABASE "+f.db)
		r := f.Start(t, "b", rig.Settings{"source.url": shared.mysql.URL()})
		r.Await(t, api.Streaming)
		shared.mysql.Exec(t, "CREATE TABLE "+f.db+".later (n INT)")
		if first := f.stream.Read(t, 1)[0]; first.Table != "later" {
			t.Errorf("the stream begins with %s", first.Data)
		}
	})
}

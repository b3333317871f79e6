package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/cli/check"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// group is a primary and a replica that follows it by file and offset.
type group struct {
	primary, replica *rig.MySQLServer
}

// run runs SQL on a server, and then requires that a change on the primary still reaches the replica.
func (g group) run(t *testing.T, server *rig.MySQLServer, sql ...string) {
	t.Helper()
	server.Exec(t, sql...)
	g.primary.Exec(t, "UPDATE other.counter SET n = n + 1")
	g.replica.CatchUp(t, g.primary)
}

// follow carries out a finding about the primary as it says. wait is called for a step that has no SQL.
func (g group) follow(t *testing.T, f check.Finding, wait func()) {
	t.Helper()
	g.run(t, g.primary, f.SQL...)
	for _, step := range f.Steps {
		switch {
		case len(step.SQL) == 0:
			wait()
		case strings.HasPrefix(step.Text, "On every server, wait for a 0"):
			awaitZero(t, g.primary, step.SQL[0])
			awaitZero(t, g.replica, step.SQL[0])
		case step.Text == "On every server":
			g.run(t, g.primary, step.SQL...)
			g.run(t, g.replica, step.SQL...)
		case strings.HasPrefix(step.Text, "On each replica"):
			g.run(t, g.replica, step.SQL...)
		case strings.HasSuffix(step.Text, "on this server"):
			g.run(t, g.primary, step.SQL...)
		default:
			t.Fatalf("cannot carry out %q", step)
		}
	}
}

func awaitZero(t *testing.T, server *rig.MySQLServer, query string) {
	t.Helper()
	rig.Eventually(t, query, func() error {
		if value := server.Rows(t, query)[0]["Value"]; value != "0" {
			return fmt.Errorf("it gives %s", value)
		}
		return nil
	})
}

func TestAdviceIsSafeForAReplicaThatFollowsByFile(t *testing.T) {
	t.Parallel()
	const format = "--binlog-format=STATEMENT"
	g := group{primary: rig.AsInstalled.MySQL(t, format), replica: rig.AsInstalled.MySQL(t, format)}
	g.replica.FollowByFile(t, g.primary.Addr)
	g.run(t, g.primary, "CREATE DATABASE other", "CREATE TABLE other.counter (n INT PRIMARY KEY)", "INSERT INTO other.counter VALUES (0)")
	f := shared.withMySQL(g.primary).newFixture(t, "advice").steady()
	failed := func(f check.Finding) bool { return f.Level == check.Fail }

	step(t, "what can be pasted at once stops neither replica nor application", func(t *testing.T) {
		report := runCheck(t, 1, f.Settings)
		report.expect(t, "fail source binlog: binlog_format is STATEMENT.*Open sessions keep")
		if report.Failed != 1 {
			t.Errorf("%d checks failed, want only that of binlog_format", report.Failed)
		}
		for _, finding := range report.Findings {
			if !strings.Contains(finding.Text, "binlog_row_metadata") { // that comes last
				g.run(t, g.primary, finding.SQL...)
			}
		}
		// enforce_gtid_consistency would refuse this.
		g.run(t, g.primary, "CREATE TABLE other.copy ENGINE = MyISAM SELECT * FROM other.counter")
		g.follow(t, report.Findings[slices.IndexFunc(report.Findings, failed)], func() {})
	})

	step(t, "the optional steps lose nothing while binlogd runs", func(t *testing.T) {
		g.primary.DB.SetMaxIdleConns(0) // an old session keeps the old binlog_format
		r := f.Start(t, "a")
		for _, warning := range r.Await(t, api.Streaming).Warnings {
			if strings.Contains(warning, "optional") {
				t.Errorf("advice stands as a warning: %s", warning)
			}
		}
		report := runCheck(t, 0, f.Settings)
		if !g.primary.MariaDB {
			report.expect(t, "warn source gtids: gtid_mode is OFF.*optional.*failover.*enforce_gtid_consistency = WARN")
		}
		writer := f.ledger.StartWriter(t, writerPause)
		for _, finding := range report.Findings {
			g.follow(t, finding, func() { f.ledger.Sync(t, f.stream) })
		}
		writer.Stop()
		f.ledger.Audit(t, f.stream)
		if !g.primary.HasGTIDs(t) || !g.replica.HasGTIDs(t) || g.primary.HasMetadata(t) == g.primary.Is57() {
			t.Error("the advice has not brought GTIDs and row metadata")
		}
		runCheck(t, 0, f.Settings).expect(t, "pass source gtids", "pass source binlog")
	})

	step(t, "a replica's own format changes while it applies", func(t *testing.T) {
		g.replica.StopReplication(t)
		g.replica.Exec(t, "SET GLOBAL binlog_format = MIXED")
		g.replica.StartReplication(t)
		g.replica.Unlogged(t, "/*M! GRANT SLAVE MONITOR ON *.* TO "+rig.User+" */")
		report := runCheck(t, 1, rig.Settings{"source.url": g.replica.URL()})
		g.run(t, g.replica, report.Findings[slices.IndexFunc(report.Findings, failed)].SQL...)
		g.run(t, g.primary, "SET binlog_format = STATEMENT", "DELETE FROM other.copy")
		for _, e := range slices.Concat(g.replica.BinlogEvents(t)...) {
			if e["Event_type"] == "Query" && strings.Contains(e["Info"], "DELETE FROM other.copy") {
				t.Errorf("the replica's applier still logs statements: %v", e)
			}
		}
	})
}

func TestCheckNamesTheGrantThatDefinitionsNeed(t *testing.T) {
	t.Parallel()
	source := rig.AsInstalled.MySQL(t, "--sql-mode=ANSI_QUOTES")
	source.Unlogged(t, "REVOKE SELECT ON *.* FROM "+rig.User, "CREATE DATABASE shop", "CREATE DATABASE crm",
		"CREATE TABLE shop.orders (id INT PRIMARY KEY)", "CREATE TABLE crm.people (id INT PRIMARY KEY)")
	checkWith := func(code int, include string) checkReport {
		t.Helper()
		return runCheck(t, code, rig.Settings{"source.url": source.URL(), "tables.include": include})
	}
	const grant = `.*GRANT REFERENCES ON \*\.\* TO 'binlogd'@'%';`
	checkWith(1, "shop.*").expect(t, "fail source grants: .*any table"+grant)

	source.Unlogged(t, "GRANT REFERENCES ON shop.* TO "+rig.User)
	checkWith(0, "shop.*").expect(t, "pass source grants: .*definitions")
	checkWith(0, "*.*").expect(t, "warn source grants: .*may halt"+grant)
	checkWith(1, "shop.*, crm.people").expect(t, "fail source grants: .*crm.people"+grant)
	checkWith(1, "crm.*").mend(t, source)
	checkWith(0, "*.*").expect(t, "pass source grants")

	// The probes of that stream's permissions leave it as it is.
	for _, broker := range []*rig.NATSServers{rig.NATS(t), rig.OldNATS(t)} {
		f := servers{source, shared.etcd, broker}.newFixture(t, "check_definitions")
		js := broker.JetStream(t)
		subject := "binlogd." + f.Name + ".definitions."
		stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "BINLOGDEFS_" + f.Name, Subjects: []string{subject + ">"}})
		must(t, err)
		must(t, errorOf(js.Publish(t.Context(), subject+"kept", []byte("{}"))))
		runCheck(t, 0, f.Settings).expect(t, "pass nats permissions", "pass nats stream")
		if info, err := stream.Info(t.Context()); err != nil || info.State.Msgs != 1 || info.State.LastSeq != 1 {
			t.Errorf("after the check the stream is %+v, %v", info, err)
		}
	}
	if !source.Is57() {
		source.Exec(t, "SET GLOBAL binlog_row_metadata = MINIMAL") // mend has followed the advice too
	}
	narrow := rig.NATS(t, `authorization {users: [{user: u, password: p, permissions: {publish: {deny: [
		"binlogd.e.definitions.>", "$JS.API.STREAM.PURGE.BINLOGDEFS_e"]}}}]}`)
	settings := rig.Settings{"env": "e", "source.url": source.URL(), "nats.url": narrow.URL(), "nats.user": "u", "nats.password": "p"}
	runCheck(t, 1, settings).expect(t, "fail nats permissions: .*Add binlogd.e.definitions.>", "fail nats permissions: .*PURGE.BINLOGDEFS_e")
	if !source.Is57() {
		source.Exec(t, "SET GLOBAL binlog_row_metadata = FULL")
		runCheck(t, 0, settings).expect(t, "warn nats permissions: .*must keep binlog_row_metadata")
	}
}

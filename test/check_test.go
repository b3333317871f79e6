package test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/cli/check"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// A checkReport is what `binlogd check --json` printed.
type checkReport struct {
	Passed, Warned, Failed int
	Findings               []check.Finding
}

// runCheck requires the exit code, and that the report accounts for it.
func runCheck(t *testing.T, code int, settings ...rig.Settings) checkReport {
	t.Helper()
	in := invoke(t, mergedSettings(settings...), "check", "--json")
	_ = in.cmd.Wait() // exit checks the outcome, once the report is logged
	t.Log(in.read(in.stdout))
	var c checkReport
	must(t, json.Unmarshal([]byte(in.exit(code, "")), &c))
	if c.Passed+c.Warned+c.Failed != len(c.Findings) || min(c.Failed, 1) != code {
		t.Errorf("exit code %d with %d passes, %d warnings and %d failures in %d findings", code, c.Passed, c.Warned, c.Failed, len(c.Findings))
	}
	return c
}

func findingLine(f check.Finding) string {
	return fmt.Sprintf("%s %s %s: %s. %s %s %v", f.Level, f.Target, f.Item, f.Text, f.Remedy, strings.Join(f.SQL, " "), f.Steps)
}

// expect requires a finding for each pattern, which matches "level target item: text. remedy SQL [steps]".
func (c checkReport) expect(t *testing.T, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(c.Findings, matchesAny(pattern)) {
			t.Errorf("no finding matches %q", pattern)
		}
	}
}

// only is expect, and requires that all else passes.
func (c checkReport) only(t *testing.T, patterns ...string) {
	t.Helper()
	c.expect(t, patterns...)
	// MariaDB shows its replicas only to administrators, and other tests' sessions set variables on the shared server.
	expected := matchesAny(append(patterns, "pass",
		"warn environment server-id: .*REPLICATION MASTER ADMIN", "warn source restart: .* in some session",
		"warn source restart: not checked: MySQL 5.7")...)
	for _, f := range c.Findings {
		if !expected(f) {
			t.Errorf("unexpected: %s", findingLine(f))
		}
	}
}

func matchesAny(patterns ...string) func(check.Finding) bool {
	re := regexp.MustCompile("^(?:" + strings.Join(patterns, "|") + ")")
	return func(f check.Finding) bool { return re.MatchString(findingLine(f)) }
}

// mend runs the printed SQL in order, on a server that is idle and has no replica.
func (c checkReport) mend(t *testing.T, source *rig.MySQLServer) {
	t.Helper()
	for _, f := range c.Findings {
		source.Unlogged(t, f.SQL...)
		for _, step := range f.Steps {
			source.Unlogged(t, step.SQL...)
		}
	}
}

// footprint describes all that a check could have changed on the fixture's servers.
func (f *fixture) footprint(t *testing.T) string {
	t.Helper()
	resp, err := f.etcd.Client(t).Get(t.Context(), "/", clientv3.WithCountOnly())
	must(t, err)
	text := fmt.Sprintln("revision", resp.Header.Revision, "GTIDs", f.mysql.GTIDs(t))
	streams := f.nats.JetStream(t).ListStreams(t.Context())
	for s := range streams.Info() {
		config, err := json.Marshal(s.Config)
		must(t, err)
		text += fmt.Sprintln(string(config), s.State.Msgs, s.State.LastSeq)
	}
	must(t, streams.Err())
	return text
}

// checkInert is runCheck on the fixture, and requires that it leaves no trace.
func (f *fixture) checkInert(t *testing.T, code int, settings ...rig.Settings) checkReport {
	t.Helper()
	before := f.footprint(t)
	c := runCheck(t, code, f.Settings, mergedSettings(settings...))
	if after := f.footprint(t); after != before {
		t.Errorf("the check changed\n%sinto\n%s", before, after)
	}
	return c
}

func TestCheckThroughAnEnvironmentsLife(t *testing.T) {
	t.Parallel()
	f := servers{rig.MySQL(t), rig.Etcd(t), rig.NATS(t)}.newFixture(t, "check").steady()
	step(t, "before the first run", func(t *testing.T) {
		f.checkInert(t, 0).only(t, "pass source version", "pass source tables: [1-9]", "pass etcd health", "pass etcd room",
			"pass nats fast ingest", "pass nats stream: .* will be created", "pass environment position: a first run")
		out := invoke(t, f.Settings, "check").exit(0, "")
		if !regexp.MustCompile(`(?s)source 127.*\n  pass  gtids .*\n\d+ pass, \d warn, 0 fail\n$`).MatchString(out) {
			t.Errorf("check printed\n%s", out)
		}
		runCheck(t, 0, rig.Settings{"source.url": f.mysql.URL()}).only(t,
			"warn etcd connection: not checked", "warn nats connection: not checked")
	})
	r := f.Start(t, "a")
	id := awaitServerID(t, r)
	step(t, "beside a leader", func(t *testing.T) {
		runCheck(t, 0, f.Settings).only(t, "pass nats stream: .* fits", "pass environment position: the source can continue")
		runCheck(t, 0, f.Settings, rig.Settings{"tables.include": f.db + ".ledger"}).only(t, "warn environment members: replica a ")
		runCheck(t, 1, f.Settings, rig.Settings{"env": "rival", "source.server_id": formatID(id)}).
			expect(t, "fail environment server-id: .*"+f.Name)
		f.ledger.Audit(t, f.stream)
	})
	stopCleanly(t, r)
	step(t, "with the source's own server-id", func(t *testing.T) {
		f.checkInert(t, 1, rig.Settings{"source.server_id": formatID(f.mysql.ServerID)}).
			only(t, "fail environment server-id: .*itself; set source.server_id")
	})
	step(t, "with a stream that does not fit", func(t *testing.T) {
		js, config := f.nats.JetStream(t), f.handle(t).CachedInfo().Config
		changed := config
		changed.AllowBatchPublish, changed.MaxMsgsPerSubject, changed.Discard = false, 1000, jetstream.DiscardNew
		must(t, errorOf(js.UpdateStream(t.Context(), changed)))
		f.checkInert(t, 1).only(t, "fail nats stream: .*max_msgs_per_subject",
			"warn nats stream: .*refuses new messages", "pass nats fast ingest: binlogd will")
		must(t, errorOf(js.UpdateStream(t.Context(), config)))
	})
	step(t, "after a purge", func(t *testing.T) {
		f.ledger.Insert(t, 1)
		f.mysql.Exec(t, "FLUSH BINARY LOGS")
		purgeBinlog(t, f.mysql)
		f.checkInert(t, 1).only(t, "fail environment position: .*purged")
	})
}

func TestCheckPrintsTheSQLThatMendsASource(t *testing.T) {
	t.Parallel()
	source := rig.AsInstalled.MySQL(t, "--binlog-format=MIXED", "--binlog-row-image=MINIMAL", "--sync-binlog=0",
		"--loose-binlog-expire-logs-seconds=3600")
	source.Unlogged(t, "REVOKE ALL, GRANT OPTION FROM "+rig.User,
		"CREATE DATABASE shop", "USE shop", "CREATE TABLE orders (id INT PRIMARY KEY)",
		"CREATE TABLE notes (v INT)", "CREATE TABLE items (id INT PRIMARY KEY, o INT, FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE)")
	settings := rig.NewEnv(uniqueName("mend"), source.URL(), shared.etcd.Endpoints(), shared.nats.URL()).Settings

	found := []string{"fail source binlog: binlog_format is MIXED", "fail source grants: .*replication", "fail source grants: .*definition",
		"warn source binlog: binlog_row_image", "warn source binlog: sync_binlog", "warn source tables: not checked",
		"warn source gtids: gtid_(strict_)?mode is OFF", "warn environment position: not checked"}
	if !source.Is57() {
		found = append(found, "warn source binlog: binlog_row_metadata .*optional", "warn source retention: .* only 1h")
	}
	broken := runCheck(t, 1, settings)
	broken.only(t, found...)
	out := invoke(t, settings, "check").exit(1, "of the checks failed")
	if !strings.Contains(out, " GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO 'binlogd'@'%';\n") {
		t.Errorf("check printed\n%s", out)
	}
	broken.mend(t, source)

	left := []string{"warn source keys: .*: shop.notes. ",
		"warn source tables: shop.ordres in tables.include matches no table", "warn source tables: old.\\* in tables.exclude matches no table"}
	if source.MariaDB { // which has no SET PERSIST
		left = append(left, "warn source restart: .*option file")
	}
	runCheck(t, 0, settings, rig.Settings{"tables.include": "shop.*, shop.ordres", "tables.exclude": "old.*"}).only(t, left...)
	if !source.MySQLAtLeast(8) {
		return
	}

	settings["tables.include"] = "shop.orders"
	source.Exec(t, "RESET PERSIST binlog_row_metadata", "SET PERSIST_ONLY sync_binlog = 0")
	transient := runCheck(t, 0, settings)
	transient.only(t, "warn source restart: binlog_row_metadata was set at run time",
		"warn source restart: sync_binlog .* a restart will make it 0")
	transient.mend(t, source)
	source.Stop(t)
	source.Args[slices.Index(source.Args, "--no-defaults")] = "--defaults-file=" + rig.WriteFile(t, "") // or it would ignore what is persisted
	source.Start(t)
	runCheck(t, 0, settings).only(t)
}

func TestCheckAndRunNameWhatNeedsARestartOfTheSource(t *testing.T) {
	t.Parallel()
	replica := rig.MySQL(t, "--log-slave-updates=OFF", "--binlog-ignore-db=shop", "--replicate-do-db=none")
	settings := rig.Settings{"source.url": replica.URL()}
	replica.Follow(t, shared.mysql.Addr)
	runCheck(t, 1, settings).expect(t, "fail source replica: .*Add log_(replica|slave)_updates",
		"warn source binlog: binlog_ignore_db keeps database shop")
	r := shared.newFixture(t, "nolog").Start(t, "a", settings)
	if s := r.Await(t, api.Halted); !strings.Contains(s.Error, "_updates to its option file") {
		t.Errorf("the halt is %q", s.Error)
	}
}

func TestCheckOnBrokenEtcdAndNATS(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "check_servers")
	t.Run("unreachable", func(t *testing.T) {
		nowhere := rig.Settings{"source.url": rig.SourceURL(rig.Addr(t)), "etcd.endpoints": rig.Addr(t), "nats.url": rig.Addr(t)}
		runCheck(t, 1, f.Settings, nowhere).only(t,
			"fail source connection: .*refused.*source.url", "fail etcd connection: .*refused.*etcd.endpoints", "fail nats connection: .*nats.url",
			"warn environment (position|server-id): not checked")
	})
	t.Run("wrong settings", func(t *testing.T) {
		invoke(t, nil, "check").exit(2, "source.url is not set")
		invoke(t, mergedSettings(f.Settings, rig.Settings{"env": ""}), "check").exit(2, "env is not set")
		runCheck(t, 1, f.Settings, rig.Settings{"source.password": wrongPassword, "nats.stream.replicas": "3"}).expect(t,
			"fail source connection: .*Access denied", "fail nats stream: a lone server")
	})
	t.Run("full", func(t *testing.T) {
		etcd := rig.Etcd(t, "--quota-backend-bytes=300000")
		client := etcd.Client(t)
		rig.Eventually(t, "etcd to fill up", func() error {
			if _, err := client.Put(t.Context(), "/filler", strings.Repeat("x", 30_000)); err == nil {
				return fmt.Errorf("%v takes more", etcd.Endpoints())
			}
			return nil
		})
		broker := rig.NATS(t, "accounts {A: {jetstream: {max_file: 1MB, max_streams: 1}, users: [{user: a, password: a}]}}", "no_auth_user: a")
		must(t, errorOf(broker.JetStream(t).CreateStream(t.Context(),
			jetstream.StreamConfig{Name: "OTHER", Subjects: []string{event.Subjects(f.Name)}})))
		limited := rig.Settings{"etcd.endpoints": etcd.Nodes[0].Addr, "nats.url": broker.URL(), "nats.stream.max_bytes": "2000000"}
		runCheck(t, 1, f.Settings, limited).expect(t,
			"fail etcd health: .*NOSPACE.*defrag", "warn etcd room", "fail nats stream: stream OTHER takes",
			"fail nats limits: .*max_streams", "fail nats limits: .*Lower nats.stream.max_bytes")
		runCheck(t, 1, f.Settings, rig.Settings{"etcd.endpoints": etcd.Nodes[0].Addr + "," + shared.etcd.Nodes[0].Addr}).
			expect(t, "fail etcd cluster")
	})
	t.Run("NATS accounts", func(t *testing.T) {
		broker := rig.NATS(t, `accounts {
			A: {jetstream: on, users: [{user: narrow, password: p, permissions: {publish: {deny: ["binlog.>", "$O.>"]}}}]}
			B: {users: [{user: core, password: p}]}}`)
		as := func(user string) rig.Settings {
			return rig.Settings{"nats.url": broker.URL(), "nats.user": user, "nats.password": "p"}
		}
		runCheck(t, 1, f.Settings, as("narrow")).only(t,
			"fail nats permissions: .*Add binlog."+f.Name+".> to", `warn nats permissions: .*Add \$O\.`)
		runCheck(t, 1, f.Settings, as("core")).expect(t, "fail nats jetstream: .*not enabled")
	})
	t.Run("old NATS", func(t *testing.T) {
		runCheck(t, 0, f.Settings, rig.Settings{"nats.url": rig.OldNATS(t).URL()}).only(t, "warn nats fast ingest: .*Upgrade")
	})
}

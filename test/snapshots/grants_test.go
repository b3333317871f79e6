package snapshots

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// ownAccount makes the fixture's replicas log in as an account of the fixture's name, which has no grants yet.
func (f *fixture) ownAccount(t *testing.T) {
	t.Helper()
	f.unlogged(t, "CREATE USER "+f.Name+" IDENTIFIED BY 'p'")
	f.Settings["source.url"] = "mysql://" + f.Name + ":p@" + f.mysql.Addr
}

// regrant leaves that account the replication grants and those of the statements, in which {db} is the fixture's name.
func (f *fixture) regrant(t *testing.T, statements ...string) {
	t.Helper()
	all := "REVOKE ALL PRIVILEGES, GRANT OPTION FROM {db}; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {db}; " +
		strings.Join(statements, "; ")
	f.unlogged(t, strings.Split(strings.ReplaceAll(all, "{db}", f.Name), "; ")...)
}

type grantCase struct {
	pattern string
	grants  []string
	// failure is part of the error, or empty if the snapshot is complete.
	failure string
}

func (f *fixture) try(t *testing.T, cases ...grantCase) {
	t.Helper()
	named := strings.NewReplacer("{db}", f.Name).Replace
	for _, c := range cases {
		f.regrant(t, c.grants...)
		s := f.await(t, f.askFor(t, named(c.pattern)), "end", func(s api.Snapshot) bool { return s.State.Over() })
		if (s.State == api.Done) != (c.failure == "") || !strings.Contains(s.Error, named(c.failure)) {
			t.Errorf("%s under %q is %s: %s; want the failure %q", c.pattern, c.grants, s.State, s.Error, c.failure)
		}
	}
}

func TestDoneOnlyIfTheGrantsShowEveryTable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, slices.Concat(filled("a", 1), filled("b", 1))...)
	f.unlogged(t, "CREATE DATABASE "+f.Name+"more", "USE "+f.Name+"more", filled("a", 0)[0])
	f.ownAccount(t)
	const a, b, db = "GRANT SELECT ON a TO {db}", "GRANT SELECT ON b TO {db}", "GRANT SELECT ON {db}.* TO {db}"
	const more, listing = "GRANT SELECT ON {db}more.* TO {db}", "GRANT SHOW DATABASES ON *.* TO {db}"
	const family = "GRANT SELECT ON `{db}%`.* TO {db}"
	f.regrant(t, a)
	f.start(t).try(t,
		grantCase{"{db}.a", []string{a}, ""},
		grantCase{"{db}.*", []string{a}, "grants do not cover {db}.*"},
		grantCase{"{db}.*", []string{a, "GRANT REFERENCES ON {db}.* TO {db}"}, "{db}.b: the account may not read"},
		grantCase{"{db}.*", []string{a, b, "GRANT REFERENCES ON {db}.* TO {db}"}, ""},
		grantCase{"{db}.*", []string{db}, ""},
		grantCase{"*.*", []string{db}, "grants do not cover {db}*.*"},
		grantCase{"*.a", []string{a, listing}, "grants do not cover {db}more.a"},
		grantCase{"*.*", []string{db, more, listing}, ""},
		grantCase{"*.*", []string{family}, ""},
		// The server applies only the closer of these.
		grantCase{"*.*", []string{family, "GRANT EXECUTE ON {db}more.* TO {db}"}, "grants do not cover {db}more.*"},
	)

	f.unlogged(t, "CREATE TABLE c (id INT PRIMARY KEY, secret INT /*!80023 INVISIBLE */ /*M! INVISIBLE */)", "INSERT INTO c (id) VALUES (1)")
	f.try(t,
		grantCase{"{db}.c", []string{a, "GRANT SELECT (id) ON c TO {db}"}, "may not read all of it"},
		grantCase{"{db}.c", []string{"GRANT SELECT (id, secret), REFERENCES ON c TO {db}"}, ""},
		grantCase{"{db}.c", []string{"GRANT SELECT (id), REFERENCES ON c TO {db}"}, "may not read all of it"},
	)

	f.mysql.SkipOn57(t, "roles")
	role := []string{
		"CREATE ROLE {db}role", "GRANT SELECT ON {db}.* TO {db}role", "GRANT {db}role TO {db}", "SET DEFAULT ROLE {db}role TO {db}",
	}
	if f.mysql.MariaDB {
		role[3] = "SET DEFAULT ROLE {db}role FOR {db}"
	}
	f.try(t, grantCase{"{db}.*", role, ""})
}

func TestAPartialRevokeHidesTables(t *testing.T) {
	t.Parallel()
	if shared.mysql.MariaDB {
		t.Skip("MariaDB has no partial revokes")
	}
	shared.mysql.SkipOn57(t, "partial revokes")
	f := newFixture(t, rig.MySQL(t, "--partial-revokes=ON"), filled("a", 1)...)
	f.unlogged(t, "CREATE DATABASE "+f.Name+"more", "USE "+f.Name+"more", filled("a", 0)[0])
	f.ownAccount(t)
	const all = "GRANT SELECT ON *.* TO {db}"
	f.regrant(t, all)
	f.start(t).try(t,
		grantCase{"*.*", []string{all, "REVOKE SELECT ON mysql.* FROM {db}"}, ""},
		grantCase{"*.*", []string{all, "REVOKE SELECT ON {db}more.* FROM {db}"}, "grants do not cover {db}more.*"},
		grantCase{"*.*", []string{"GRANT SELECT ON {db}.* TO {db}", "GRANT SELECT ON `{db}%`.* TO {db}"}, "grants do not cover {db}*.*"},
	)
}

func (f *fixture) awaitFailures(t *testing.T, r *rig.Replica, ids ...string) {
	t.Helper()
	r.AwaitStatus(t, fmt.Sprint("warn of the snapshots ", ids), func(s api.Status) bool {
		warnings := slices.DeleteFunc(slices.Clone(s.Warnings), func(w string) bool { return !strings.HasPrefix(w, "snapshot ") })
		return slices.EqualFunc(warnings, ids, func(warning, id string) bool { return strings.HasPrefix(warning, "snapshot "+id) })
	})
	if r.Status(t).Leader == r.Node {
		r.AwaitMetric(t, "binlogd_snapshot_failures_outstanding", func(n float64) bool { return int(n) == len(ids) })
	}
}

func TestAFailedSnapshotIsWarnedOfUntilItIsMadeUpFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, slices.Concat(filled("a", 1), filled("b", 1))...)
	f.ownAccount(t)
	f.regrant(t, "GRANT SELECT ON a TO {db}")
	f.Settings["source.start"], f.Settings["tables.include"] = "snapshot", f.Name+".*"
	first := f.start(t).leader.Status(t).Snapshots[0].ID
	f.awaitFailures(t, f.leader, first)
	mention(t, f.leader.Log(t), `level=ERROR msg="a snapshot has failed"`, "grants do not cover")

	// Neither snapshots of something else nor a new leader make it forgotten.
	for range 7 {
		f.awaitState(t, f.ask(t, "a"), api.Done)
	}
	standby := f.Start(t, "b")
	f.awaitFailures(t, standby, first)
	f.leader.Stop(t)
	f.leader = f.Await(t, api.Streaming)

	second := f.ask(t, "*")
	f.awaitFailures(t, f.leader, first, second)
	f.command(t, 0, "", "snapshot", "cancel", second)
	f.awaitFailures(t, f.leader, first)

	f.regrant(t, "GRANT SELECT ON {db}.* TO {db}")
	f.awaitState(t, f.ask(t, "*", `"to": 0`), api.Done)
	f.awaitFailures(t, f.leader, first)
	f.awaitState(t, f.ask(t, "*"), api.Done)
	f.awaitFailures(t, f.leader)
}

func TestRequestsThatComeTogetherKeepToTheLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, filled("t", 1)...).start(t)
	f.leader.Post(t, "/v1/disconnect", "")
	var wg sync.WaitGroup
	var refused atomic.Int64
	for range 30 {
		wg.Go(func() {
			code, _ := f.leader.Request(t, http.MethodPost, "/v1/snapshots", `{"tables": ["`+f.Name+`.t"]}`)
			if code == http.StatusConflict {
				refused.Add(1)
			}
		})
	}
	wg.Wait()
	if queued := len(f.leader.Status(t).Snapshots); queued != 10 || refused.Load() != 20 {
		t.Errorf("%d are queued and %d were refused, want 10 and 20", queued, refused.Load())
	}
}

func TestOrdersDoNotPileUpWhileNothingIsRecorded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, filled("t", 1)...)
	nats := rig.NewProxy(t, shared.nats.Nodes[0].Addr)
	f.Settings["nats.url"], f.Settings["nats.timeout"] = "nats://"+nats.Addr, "1s"
	f.start(t)
	nats.Refuse()
	f.leader.Await(t, api.Connecting)
	for range 20 {
		if code, body := f.leader.Request(t, http.MethodDelete, "/v1/snapshots/"+f.ask(t, "t"), ""); code != http.StatusOK {
			t.Fatalf("cancelling gives %d: %s", code, body)
		}
	}
	mention(t, f.command(t, 1, "", "snapshot", f.Name+".t"), "40 orders for snapshots are not on record")

	nats.Heal(t)
	f.leader.Await(t, api.Streaming)
	rig.Eventually(t, "a request to be taken again", func() error {
		if code, body := f.leader.Request(t, http.MethodPost, "/v1/snapshots", `{"tables": ["`+f.Name+`.t"]}`); code != http.StatusOK {
			return fmt.Errorf("%d: %s", code, body)
		}
		return nil
	})
}

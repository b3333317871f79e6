package test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// awaitHalt requires a halt for a cause, of which status, metrics and the log all tell.
func awaitHalt(t *testing.T, r *rig.Replica, cause string) api.Status {
	t.Helper()
	pattern := regexp.MustCompile(cause)
	status := r.AwaitStatus(t, "halt over "+cause, func(s api.Status) bool {
		return s.State == api.Halted && pattern.MatchString(s.Error)
	})
	r.AwaitMetric(t, "binlogd_state", is(1), "state=halted")
	r.AwaitMetric(t, "binlogd_streaming", is(0))
	awaitReady(t, r)
	if !pattern.MatchString(r.Log(t)) {
		t.Errorf("the log does not say %q", cause)
	}
	return status
}

// A stop is an environment that is about to halt. Its table notes is selected,
// and takes the changes that are meant to be lost, so that the ledger stays whole.
type stop struct {
	*fixture
	leader *rig.Replica
	notes  string
}

func newStop(t *testing.T, s servers) stop {
	t.Helper()
	f := s.newFixture(t, "stop").steady()
	notes := f.db + ".notes"
	f.mysql.Exec(t, "CREATE TABLE "+notes+" (note LONGTEXT) ENGINE = MyISAM")
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	f.ledger.Sync(t, f.stream)
	return stop{f, r, notes}
}

// note returns a statement that the logs must not quote.
func (s stop) note() string { return "INSERT INTO " + s.notes + " VALUES ('private-row-data')" }

// expectHalt also requires that a retry changes nothing.
func (s stop) expectHalt(t *testing.T, cause string) api.Status {
	t.Helper()
	count := s.stream.Count(t)
	halted := awaitHalt(t, s.leader, cause)
	awaitGrowingLag(t, s.leader)
	failed := failures(t, s.leader)
	s.leader.Post(t, "/v1/connect", "")
	s.leader.AwaitMetric(t, "binlogd_errors_total", atLeast(failed+1))
	after := s.leader.Status(t)
	if after.State != api.Halted || !after.Since.Equal(halted.Since) {
		t.Fatalf("halted since %v, and after a retry %s since %v", halted.Since, after.State, after.Since)
	}
	s.expectCount(t, count)
	return after
}

var wayOut = regexp.MustCompile("`binlogd (position [^`]+)`")

// followAdvice does what a halt says.
func (s stop) followAdvice(t *testing.T, halted api.Status) {
	t.Helper()
	advice := wayOut.FindStringSubmatch(halted.Error)
	if advice == nil {
		t.Fatalf("the halt names no way out: %s", halted.Error)
	}
	if flush := "FLUSH BINARY LOGS"; strings.Contains(halted.Error, flush) {
		s.mysql.Exec(t, flush)
	}
	invoke(t, s.Settings, append(strings.Fields(advice[1]), "--yes")...).exit(0, "")
	s.leader.AwaitStatus(t, "stream again", func(s api.Status) bool { return s.State == api.Streaming && s.Error == "" })
}

func (s stop) expectNoNotes(t *testing.T, messages []rig.Message) {
	t.Helper()
	for _, m := range messages {
		if m.Table == "notes" {
			t.Errorf("%s was published, although it was to be passed over", m.ID)
		}
	}
}

func TestUnreadableChangesHalt(t *testing.T) {
	t.Parallel()
	own := shared.withMySQL(rig.MySQL(t))
	// skip writes to the ledger behind the cause, which the way out must not lose.
	skip := func(t *testing.T, s stop, cause string) {
		t.Helper()
		s.ledger.Insert(t, 3)
		s.followAdvice(t, s.expectHalt(t, cause))
		s.expectNoNotes(t, s.ledger.Audit(t, s.stream))
	}
	const asStatement = "SET SESSION binlog_format = STATEMENT"

	t.Run("statement format", func(t *testing.T) {
		s := newStop(t, own)
		s.mysql.Exec(t, "CREATE TABLE mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT)",
			"CREATE DATABASE other", "CREATE TABLE other.notes (note TEXT)", asStatement, "USE "+s.db,
			"INSERT INTO mysql.rds_heartbeat2 (id, value) VALUES (1, 1) ON DUPLICATE KEY UPDATE value = 2",
			"INSERT INTO other.notes SELECT note FROM ledger", "USE other", "DELETE FROM notes")
		s.ledger.Sync(t, s.stream)
		if n := failures(t, s.leader); n != 0 {
			t.Errorf("statements on other tables caused %v failures", n)
		}
		s.mysql.Exec(t, asStatement, s.note())
		skip(t, s, s.notes+" was logged as a statement")
	})
	t.Run("incident", func(t *testing.T) {
		s := newStop(t, own)
		// MyISAM cannot take back a change that proves too large to log.
		s.mysql.Exec(t, "SET GLOBAL binlog_stmt_cache_size = 4096, GLOBAL max_binlog_stmt_cache_size = 4096")
		_, err := s.mysql.Open(t, "").ExecContext(t.Context(), "INSERT INTO "+s.notes+" VALUES (REPEAT('x', 100000))")
		if err == nil {
			t.Fatal("the change was logged")
		}
		s.mysql.Exec(t, "SET GLOBAL max_binlog_stmt_cache_size = DEFAULT, GLOBAL binlog_stmt_cache_size = DEFAULT")
		s.followAdvice(t, s.expectHalt(t, "incident"))
		s.ledger.Audit(t, s.stream)
	})
}

func TestHaltedLeaderStaysAndRetriesSlowly(t *testing.T) {
	t.Parallel()
	s := newStop(t, shared)
	standby := s.Start(t, "b")
	standby.Await(t, api.Standby)
	s.mysql.Exec(t, "SET SESSION binlog_format = STATEMENT", s.note())
	s.ledger.Insert(t, 3)

	halted := awaitHalt(t, s.leader, "logged as a statement")
	begun, failed, log := time.Now(), failures(t, s.leader), s.leader.Log(t)
	s.leader.AwaitMetric(t, "binlogd_errors_total", atLeast(failed+1))
	// A busy machine can only lower the rate.
	if n := failures(t, s.leader) - failed; n > 1+time.Since(begun).Seconds()/4 {
		t.Errorf("%v retries in %v", n, time.Since(begun))
	}
	if later := strings.TrimPrefix(s.leader.Log(t), log); strings.Contains(later, "streaming") {
		t.Errorf("a retry passed for streaming:\n%s", later)
	}
	for _, r := range s.Replicas {
		if got := r.Status(t); got.Leader != "a" || got.EnvState != api.Halted || got.Error != halted.Error || !got.Since.Equal(halted.Since) {
			t.Errorf("after a retry of the halt of %v, %s has the status %+v", halted.Since, r.Node, got)
		}
		awaitGrowingLag(t, r)
	}

	// A successor halts too, and any replica takes the order that ends it.
	stopCleanly(t, s.leader)
	awaitHalt(t, standby, "logged as a statement")
	s.leader.Start(t)
	awaitError(t, s.leader, "logged as a statement")
	skipped := regexp.MustCompile("position skip ([^`]+)").FindStringSubmatch(halted.Error)
	if skipped == nil {
		t.Fatalf("the halt names no transaction: %s", halted.Error)
	}
	if code, body := s.leader.Request(t, http.MethodPut, "/v1/position", fmt.Sprintf(`{"skip": %q}`, skipped[1])); code != http.StatusOK {
		t.Fatalf("a skip gets %d: %s", code, body)
	}
	s.expectNoNotes(t, s.ledger.Audit(t, s.stream))
}

func TestLostBinlogHalts(t *testing.T) {
	t.Parallel()
	own := shared.withMySQL(rig.MySQL(t))
	reset := "RESET BINARY LOGS AND GTIDS"
	if own.mysql.MariaDB || strings.HasPrefix(own.mysql.Value(t, "SELECT VERSION()"), "8.0.") {
		reset = "RESET MASTER"
	}
	const wasReset = "reset.* restored"
	// overtake takes the source's GTIDs past a position that it had before.
	overtake := func(t *testing.T, s stop, old string) {
		t.Helper()
		set, err := gtid.Parse(old)
		must(t, err)
		s.mysql.Exec(t, strings.Repeat(s.note()+";", int(set.Count())+1))
	}
	// goOn cannot audit: the stream holds other events under the same GTIDs.
	goOn := func(t *testing.T, s stop, halted api.Status) {
		t.Helper()
		s.followAdvice(t, halted)
		s.ledger.Sync(t, s.stream)
		s.expectNoNotes(t, s.stream.Read(t, 1))
	}

	t.Run("purged", func(t *testing.T) {
		s := newStop(t, own)
		s.leader.Post(t, "/v1/disconnect", "")
		s.mysql.Exec(t, s.note(), "FLUSH BINARY LOGS")
		purgeBinlog(t, s.mysql)
		s.leader.Post(t, "/v1/connect", "")
		halted := s.expectHalt(t, "purged")
		expectProbeToFail(t, s.Settings, "purged")
		s.followAdvice(t, halted)
		s.expectNoNotes(t, s.ledger.Audit(t, s.stream))
	})
	t.Run("reset", func(t *testing.T) {
		s := newStop(t, own)
		old := s.mysql.GTIDs(t)
		s.mysql.Exec(t, reset)
		s.expectHalt(t, wasReset)
		overtake(t, s, old)
		s.expectHalt(t, wasReset)

		stopCleanly(t, s.leader)
		s.leader.Start(t)
		goOn(t, s, s.expectHalt(t, wasReset))
	})
	t.Run("reset and overtaken unseen", func(t *testing.T) {
		s := newStop(t, own)
		old := s.mysql.GTIDs(t)
		s.leader.Freeze(t) // with its connection open
		s.mysql.Exec(t, reset)
		overtake(t, s, old)
		s.leader.Thaw(t)
		goOn(t, s, s.expectHalt(t, wasReset))
	})
	t.Run("restored from a dump", func(t *testing.T) {
		s := newStop(t, own)
		dumped := s.mysql.GTIDs(t)
		s.ledger.Sync(t, s.stream)
		old := s.mysql.GTIDs(t)
		// What a dump does to the binlog.
		variable := "gtid_purged"
		if s.mysql.MariaDB {
			variable = "gtid_binlog_state"
		}
		s.mysql.Exec(t, reset, fmt.Sprintf("SET GLOBAL %s = '%s'", variable, dumped))
		s.expectHalt(t, wasReset)
		overtake(t, s, old)
		goOn(t, s, s.expectHalt(t, wasReset))
	})
}

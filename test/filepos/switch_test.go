package filepos

import (
	"fmt"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// setMode takes one step of the switch. The server refuses ON until its last transactions without GTIDs have ended.
func (f *fixture) setMode(t *testing.T, mode string) {
	t.Helper()
	f.exec(t, "SET GLOBAL enforce_gtid_consistency = ON")
	rig.Eventually(t, "gtid_mode to be "+mode, func() error {
		_, err := f.mysql.DB.ExecContext(t.Context(), "SET GLOBAL gtid_mode = "+mode)
		return err
	})
}

func TestTheSwitchToGTIDsUnderLoad(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, newServer(t))
	f.start(t, api.Streaming)
	start := f.mysql.Position(t)
	commit := f.prepare(t, 1)
	writer := f.ledger.StartWriter(t, time.Millisecond)
	for _, mode := range []string{"OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"} {
		writer.Advance(t, 20)
		f.ledger.Sync(t, f.stream)
		f.setMode(t, mode)
	}
	f.commit(t, commit)
	f.leader.AwaitStatus(t, "go on by GTIDs", func(s api.Status) bool { return len(s.Position) > 36 })
	writer.Advance(t, 20)
	writer.Stop()
	f.exec(t, "INSERT t (id) VALUES (2)")
	f.crash(t)
	f.start(t, api.Streaming)
	messages := f.ledger.Audit(t, f.stream)
	requireGrowingMarks(t, messages)
	if first, last := messages[0], messages[len(messages)-1]; first.GTID != "" || last.GTID == "" {
		t.Fatalf("the stream goes from %s to %s", first.ID, last.ID)
	}
	f.expect(t, "1 2")

	// The server sends what is older only in the mode before.
	f.command(t, "disconnect")
	_, refusal := f.plan(t, api.Move{To: start})
	requireText(t, refusal, "SET GLOBAL gtid_mode = ON_PERMISSIVE")
	f.setMode(t, "ON_PERMISSIVE")
	requireText(t, f.command(t, "position", "set", start, "--yes"), "replays  "+start+" to ")
	f.command(t, "connect")
	f.exec(t, "INSERT t (id) VALUES (3)")
	rows := f.expect(t, "1 2 1 2 3")
	if mark(rows[2]) > mark(rows[1]) || mark(rows[3]) > mark(rows[1]) {
		t.Errorf("the repeats have the marks %s and %s after %s", mark(rows[2]), mark(rows[3]), mark(rows[1]))
	}
	requireGrowingMarks(t, []rig.Message{rows[1], rows[4]})
}

func TestTheSwitchToGTIDsAndBackWhileDown(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, newServer(t))
	f.start(t, api.Streaming)
	commit := f.prepare(t, 9)
	f.exec(t, "INSERT t (id) VALUES (1)")
	f.expect(t, "1")
	f.crash(t)
	for i, mode := range []string{"OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"} {
		f.setMode(t, mode)
		f.exec(t, fmt.Sprintf("INSERT t (id) VALUES (%d)", i+2))
	}
	f.commit(t, commit)
	f.start(t, api.Halted)
	f.awaitHalt(t, "logged without GTIDs", "SET GLOBAL gtid_mode = ON_PERMISSIVE")
	f.setMode(t, "ON_PERMISSIVE")
	f.expect(t, "1 2 3 4 9")
	f.setMode(t, "ON")
	f.awaitEnd(t)
	f.exec(t, "INSERT t (id) VALUES (5)")
	f.expect(t, "1 2 3 4 9 5")

	f.leader.Stop(t)
	f.setMode(t, "ON_PERMISSIVE")
	f.setMode(t, "OFF_PERMISSIVE")
	f.exec(t, "INSERT t (id) VALUES (6)")
	f.start(t, api.Halted)
	f.follow(t, f.awaitHalt(t, "position is a GTID set"), "set")
	requireGrowingMarks(t, f.expect(t, "1 2 3 4 9 5 6"))

	// Under OFF the server sends no transaction that has a GTID, so the way on has one more step.
	f.setMode(t, "ON_PERMISSIVE")
	f.setMode(t, "ON")
	f.awaitEnd(t)
	f.exec(t, "INSERT t (id) VALUES (7)")
	f.expect(t, "1 2 3 4 9 5 6 7")
	f.leader.Stop(t)
	f.exec(t, "INSERT t (id) VALUES (8)")
	for _, mode := range []string{"ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"} {
		f.setMode(t, mode)
	}
	f.start(t, api.Halted)
	halt := f.awaitHalt(t, "position is a GTID set", "SET GLOBAL gtid_mode = OFF_PERMISSIVE")
	if _, refusal := f.plan(t, api.Move{To: "latest"}); refusal != "" {
		t.Errorf("under OFF, latest is refused: %s", refusal)
	}
	f.setMode(t, "OFF_PERMISSIVE")
	f.follow(t, halt, "set")
	requireGrowingMarks(t, f.expect(t, "1 2 3 4 9 5 6 7 8"))
	f.ledger.Audit(t, f.stream)

	if !f.mysql.MySQLAtLeast(8, 2) {
		return // the statement below has another form there, or none
	}
	// GTIDs are also the way out of files whose numbers no position can hold.
	f.leader.Stop(t)
	f.exec(t, "RESET BINARY LOGS AND GTIDS TO 40000000")
	f.start(t, api.Halted)
	f.awaitHalt(t, "needs gtid_mode = ON")
	f.setMode(t, "ON_PERMISSIVE")
	f.setMode(t, "ON")
	f.command(t, "position", "set", "latest", "--yes")
	f.exec(t, "INSERT t (id) VALUES (10)")
	f.expect(t, "1 2 3 4 9 5 6 7 8 10")
}

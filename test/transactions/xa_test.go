package transactions

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// xid keeps tests apart, since ids are the whole server's.
func (f *fixture) xid(branch string) string { return "'" + f.Name + "', '" + branch + "', 7" }

// prepare leaves an XA transaction prepared, and its session open for settle.
func (f *fixture) prepare(t *testing.T, branch string, statements ...string) {
	t.Helper()
	session, err := f.mysql.Open(t, f.Name).Conn(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = session.Close() })
	f.prepared[branch] = session
	xid := f.xid(branch)
	script := slices.Concat([]string{"XA START " + xid}, statements, []string{"XA END " + xid, "XA PREPARE " + xid})
	_, err = session.ExecContext(t.Context(), strings.Join(script, ";"))
	check(t, err)
}

// settle commits or rolls back in the session that prepared. From another, while that
// one winds up, MariaDB can log the outcome and yet leave the rows locked for good.
func (f *fixture) settle(t *testing.T, verb, branch string) {
	t.Helper()
	_, err := f.prepared[branch].ExecContext(t.Context(), "XA "+verb+" "+f.xid(branch))
	check(t, err)
}

const orphans = "binlogd_orphan_xa_commits_total"

// It runs alone, because the count of missed commits takes in those of the whole server.
func TestXA(t *testing.T) {
	f := newFixture(t, shared.mysql, "xa")
	f.prepare(t, "early", insert("t", 80))
	f.prepare(t, "early, undone", insert("t", 81))
	r := f.lead(t)

	t.Run("commit", func(t *testing.T) {
		f.prepare(t, "a", insert("t", 1, 2))
		f.expect(t, "")
		f.settle(t, "COMMIT", "a")
		f.expect(t, "insert t 1, insert t 2!")
	})
	t.Run("rollback", func(t *testing.T) {
		f.prepare(t, "a", insert("t", 90), "DELETE FROM t WHERE id = 1")
		f.settle(t, "ROLLBACK", "a")
		f.settle(t, "ROLLBACK", "early, undone")
		f.expect(t, "")
	})
	t.Run("one phase", func(t *testing.T) {
		xid := f.xid("a")
		f.exec(t, "XA START "+xid, insert("t", 3), "XA END "+xid, "XA COMMIT "+xid+" ONE PHASE")
		f.expect(t, "insert t 3!")
	})
	t.Run("without changes", func(t *testing.T) {
		xid := f.xid("a")
		f.exec(t, "XA START "+xid, "SELECT COUNT(*) FROM t", "XA END "+xid, "XA PREPARE "+xid, "XA COMMIT "+xid)
		f.expect(t, "")
	})
	t.Run("interleaved", func(t *testing.T) {
		f.prepare(t, "a", insert("t", 4))
		f.prepare(t, "A", insert("t", 90))
		f.prepare(t, "", insert("t", 5), "SAVEPOINT s", insert("t", 91), "ROLLBACK TO s")
		f.exec(t, insert("t", 6))
		f.settle(t, "COMMIT", "")
		f.settle(t, "ROLLBACK", "A")
		f.settle(t, "COMMIT", "a")
		f.expect(t, "insert t 6!, insert t 5!, insert t 4!")
	})
	t.Run("prepared before the first position", func(t *testing.T) {
		if n := r.Metrics(t).Sum(orphans); n != 0 {
			t.Errorf("%v commits are reported already", n)
		}
		f.settle(t, "COMMIT", "early")
		f.expect(t, "")
		awaitWarning(t, r, "prepared before this environment's position")
		r.AwaitMetric(t, orphans, func(n float64) bool { return n == 1 })
	})
}

func TestXAAcrossTakeovers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, "xakill")
	r := f.lead(t)
	f.prepare(t, "long", "INSERT t VALUES (1, REPEAT('x', 100000))") // waits on disk
	f.prepare(t, "again", insert("t", 2))
	f.settle(t, "COMMIT", "again")
	f.exec(t, "FLUSH BINARY LOGS")
	f.prepare(t, "again", insert("t", 3))
	f.prepare(t, "undone", insert("t", 90))
	f.prepare(t, "published", insert("t", 4))
	f.settle(t, "COMMIT", "published") // after the last record
	f.expect(t, "insert t 2!, insert t 4!")

	r = f.takeOver(t, r, func() {
		f.settle(t, "COMMIT", "again")
		f.settle(t, "ROLLBACK", "undone")
	})
	f.expect(t, "insert t 3!")

	r = f.takeOver(t, r, func() {})
	f.settle(t, "COMMIT", "long")
	if got := value(t, f.expect(t, "insert t 1!")[0].After); got != strings.Repeat("x", 100000) {
		t.Errorf("the row has %d bytes", len(got))
	}

	f.takeOver(t, r, func() { f.exec(t, insert("t", 5)) })
	f.expect(t, "insert t 5!")
	for _, r := range f.Replicas {
		if strings.Contains(r.Log(t), fmt.Sprintf("XA transaction x'%x'", f.Name)) {
			t.Errorf("%s reports a commit as missed", r.Name)
		}
	}
}

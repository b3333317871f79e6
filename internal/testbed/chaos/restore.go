package main

import (
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

const restoreName = "source restored from a backup"

// restore replaces the source with an older copy of itself, which then uses the
// published GTIDs or offsets again. The replicas must halt without publishing any of that.
// The true server comes back afterwards, so that the audit still holds.
func (f *fault) restore(t rig.T) bool {
	var took bool
	// The copies of the data go with this scope.
	attempt(t, func(t rig.T) {
		f.writing.Lock()
		backup, old := f.mysql.Backup(t), f.executed(t)
		f.writing.Unlock()
		f.hold(t)

		f.writing.Lock()
		defer f.writing.Unlock()
		f.commitMarks(t, 1)
		published, end := f.executed(t), f.mysql.Position(t)
		f.victim.AwaitStatus(t, "publish all", func(s api.Status) bool { return s.Position == end })
		truth := f.mysql.Backup(t)
		defer f.expectHalts(t)()

		events := f.stream.Count(t)
		// A killed leader leaves no record of its last events.
		f.swapSource(t, func() {
			f.victim.Kill(t)
			f.mysql.Restore(t, backup)
			f.commitMarks(t, int(published.Minus(old).Count())+5)
			f.victim.Start(t)
		})
		f.victim.AwaitStatus(t, "halt", func(s api.Status) bool {
			return s.EnvState == api.Halted && strings.Contains(s.Error, "restored from a backup")
		})
		if n := f.stream.Count(t) - events; n > 0 {
			t.Errorf("%d events of a restored source were published", n)
		}

		f.swapSource(t, func() { f.mysql.Restore(t, truth) })
		f.victim.order(t.Context(), "/v1/connect", "")
		f.victim.AwaitStatus(t, "stream again", func(s api.Status) bool { return s.EnvState == api.Streaming })
		took = true
	})
	return took
}

func (c *cluster) executed(t rig.T) gtid.Set {
	set, err := gtid.Parse(c.mysql.GTIDs(t))
	must(t, "read the source's GTIDs", err)
	return set
}

// commitMarks commits n transactions that no writer would.
func (c *cluster) commitMarks(t rig.T, n int) {
	for range n {
		c.marks++
		c.mysql.Exec(t, fmt.Sprintf("INSERT INTO %s.orders VALUES (%d, 0, 'mark')", database, -c.marks))
	}
}

// swapSource keeps the replicas away from the source while swap runs.
func (c *cluster) swapSource(t rig.T, swap func()) {
	for _, r := range c.replicas {
		r.links[toMySQL].each((*rig.Proxy).Refuse)
	}
	swap()
	for _, r := range c.replicas {
		r.links[toMySQL].heal(t)
	}
}

// expectHalts sets aside what the replicas log until the returned function is called.
func (c *cluster) expectHalts(t rig.T) (done func()) {
	for _, r := range c.replicas {
		r.keptLog = r.checkedLog(t)
	}
	return func() {
		for _, r := range c.replicas {
			r.logRead = len(r.Log(t))
		}
	}
}

// checkedLog returns the replica's log, less the parts in which it was meant to halt.
func (r *replica) checkedLog(t rig.T) string { return r.keptLog + r.Log(t)[r.logRead:] }

package filepos

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/pkg/event"
)

// snapshotDuringCommits holds commits back as semi-synchronous replication does. They are in the binlog, and so
// published, while SELECT still sees the old rows.
func snapshotDuringCommits(t *testing.T, f *fixture) {
	f.exec(t, "INSERT t VALUES (1, 'old'), (2, 'old')")
	f.start(t, api.Streaming)
	role := "master"
	if f.mysql.MySQLAtLeast(8, 0, 26) {
		role = "source"
	}
	set := "SET GLOBAL rpl_semi_sync_" + role + "_"
	f.mysql.Unlogged(t, fmt.Sprintf("INSTALL PLUGIN rpl_semi_sync_%s SONAME 'semisync_%[1]s.so'", role),
		set+"wait_point = AFTER_SYNC", set+"timeout = 600000", set+"enabled = ON")
	committed := make(chan error, 2)
	update := func(id int) {
		go func() {
			_, err := f.mysql.DB.ExecContext(t.Context(), "UPDATE "+f.Name+".t SET v = 'new' WHERE id = ?", id)
			committed <- err
		}()
		f.stream.AwaitCount(t, id)
	}
	awaitSnapshot := func(what string, ok func(api.Snapshot) bool) {
		f.leader.AwaitStatus(t, what, func(s api.Status) bool { return len(s.Snapshots) == 1 && ok(s.Snapshots[0]) })
	}
	questions := func() int {
		n, err := strconv.Atoi(f.mysql.Rows(t, "SHOW GLOBAL STATUS LIKE 'Questions'")[0]["Value"])
		check(t, err)
		return n
	}
	keepsAsking := func() {
		enough := questions() + 60
		awaitSnapshot("keep asking", func(api.Snapshot) bool { return questions() > enough })
	}

	update(1)
	if code, answer := f.leader.Request(t, http.MethodPost, "/v1/snapshots", `{"tables": ["`+f.Name+`.t"]}`); code >= 300 {
		t.Fatalf("the request is answered with %d: %s", code, answer)
	}
	awaitSnapshot("begin the snapshot", func(s api.Snapshot) bool { return s.State == api.Running })
	keepsAsking()
	// A later commit that is held back too must not pass for the first.
	update(2)
	keepsAsking()
	f.exec(t, set+"enabled = OFF")
	check(t, <-committed)
	check(t, <-committed)
	awaitSnapshot("finish the snapshot", func(s api.Snapshot) bool { return s.State == api.Done })

	rows := f.rows(t)
	for _, m := range rows {
		requireText(t, string(m.After), `"v":"bmV3"`) // "new"
	}
	if read := rows[2]; read.Op != event.Read || string(read.Key) != `{"id":1}` {
		t.Errorf("the updates are followed by %s", read.Data)
	}
}

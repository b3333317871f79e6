package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// awaitMeasurement waits for a measurement of the binlog that begins after a time.
func awaitMeasurement(t *testing.T, r *rig.Replica, after time.Time) {
	t.Helper()
	rig.Eventually(t, "a measurement of the binlog", func() error {
		var activity api.Activity
		_, body := r.Request(t, http.MethodGet, "/v1/activity", "")
		must(t, json.Unmarshal(body, &activity))
		if b := activity.Binlog; b == nil || b.At.Before(after) {
			return fmt.Errorf("the last is %+v", b)
		}
		return nil
	})
}

func TestAnIdleEnvironmentDoesNotLogIn(t *testing.T) {
	t.Parallel()
	// Without row metadata, definitions are compared with the catalogue too.
	f := shared.withMySQL(rig.NoMetadata.MySQL(t)).newFixture(t, "quiet").steady()
	f.Settings["source.recheck"] = "5m"
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	b := f.Start(t, "b")
	b.Await(t, api.Standby)
	f.ledger.Sync(t, f.stream)

	// One connection asks, so that the test itself adds none.
	f.mysql.DB.SetMaxOpenConns(1)
	logins := func() string { return f.mysql.Rows(t, "SHOW GLOBAL STATUS LIKE 'Connections'")[0]["Value"] }
	awaitSessions := func(what string, ok func(ids map[string]bool) bool) map[string]bool {
		ids := map[string]bool{}
		rig.Eventually(t, what, func() error {
			clear(ids)
			for _, row := range f.mysql.Rows(t, "SELECT ID FROM information_schema.PROCESSLIST WHERE USER = ? AND COMMAND = 'Sleep'", rig.User) {
				ids[row["ID"]] = true
			}
			if !ok(ids) {
				return fmt.Errorf("the idle connections are %v", ids)
			}
			return nil
		})
		return ids
	}
	awaitSessions("the guard, the gauges and the catalogue to connect", func(ids map[string]bool) bool { return len(ids) == 3 })
	before := logins()
	awaitMeasurement(t, a, time.Now().Add(4*time.Second)) // by then the other two have had their turns as well
	if after := logins(); after != before {
		t.Errorf("the server's count of connections went from %s to %s", before, after)
	}

	kept := awaitSessions("all three to be idle", func(ids map[string]bool) bool { return len(ids) == 3 })
	a.Post(t, "/v1/switchover", "")
	awaitSessions("the old leader to close its connections", func(ids map[string]bool) bool {
		maps.DeleteFunc(ids, func(id string, _ bool) bool { return !kept[id] })
		return len(ids) == 0
	})
}

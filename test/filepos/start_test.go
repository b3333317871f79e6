package filepos

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestStartingAtAListenersOffset(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]rig.Setup{"without GTIDs": rig.NoGTIDs, "with GTIDs": rig.Full} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			startAtOffsets(t, newFixture(t, setup.MySQL(t)))
		})
	}
}

func startAtOffsets(t *testing.T, f *fixture) {
	f.mysql.Rotate(t)
	f.exec(t, "INSERT t (id) VALUES (1)")
	between := f.mysql.End(t)
	before2 := f.mysql.Position(t)
	f.exec(t, "BEGIN", "INSERT t (id) VALUES (2)", "INSERT t (id) VALUES (3)", "COMMIT")
	last, after3 := f.mysql.End(t), f.mysql.Position(t)
	f.mysql.Rotate(t)
	f.exec(t, "INSERT t (id) VALUES (4)")
	events := f.mysql.Rows(t, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %d", between.File, between.Offset))
	rows := slices.IndexFunc(events, func(e map[string]string) bool { return strings.HasPrefix(e["Event_type"], "Write_rows") })
	inside, err := strconv.Atoi(events[rows]["End_log_pos"])
	check(t, err)
	at := func(offset int) string { return fmt.Sprintf("%s:%d", between.File, offset) }

	f.Settings["source.start"] = at(inside + 1)
	f.start(t, api.Halted)
	f.awaitHalt(t, "source.start: no event", at(between.Offset))
	f.crash(t)
	f.Settings["source.start"] = at(inside)
	f.start(t, api.Streaming)
	first := f.expect(t, "2 3 4")[0]
	if hasGTID := first.GTID != ""; hasGTID != f.mysql.HasGTIDs(t) {
		t.Errorf("the first event is %s", first.Data)
	}
	requireText(t, strings.Join(f.leader.Status(t).Warnings, "\n"), at(inside)+" is inside a transaction", "repeated")

	f.command(t, "disconnect")
	for to, want := range map[string]string{at(between.Offset): before2, at(inside): before2, at(last.Offset): after3} {
		if moved, refusal := f.plan(t, api.Move{To: to}); moved.Position != want || (moved.Note != "") != (to == at(inside)) {
			t.Errorf("%s gives %+v %s, want %s", to, moved, refusal, want)
		}
	}
	rig.Eventually(t, "the first file to be purged", func() error {
		f.exec(t, fmt.Sprintf("PURGE BINARY LOGS TO '%s'", between.File))
		if oldest := f.mysql.Rows(t, "SHOW BINARY LOGS")[0]["Log_name"]; oldest != between.File {
			return fmt.Errorf("the oldest is %s", oldest)
		}
		return nil
	})
	for to, want := range map[string]string{
		at(inside - 1): "no event", at(1 << 20): "beyond the end", "binlog.000001:4": "has purged", "other.000002:4": "has no file",
	} {
		_, refusal := f.plan(t, api.Move{To: to})
		requireText(t, refusal, want)
	}
	// A listener that has read the event which names the next file may store that event's end.
	f.command(t, "position", "set", between.File+":"+events[len(events)-1]["End_log_pos"], "--yes")
	f.command(t, "connect")
	f.expect(t, "2 3 4 4")
}

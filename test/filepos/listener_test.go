package filepos

import (
	"fmt"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// Binlog4j stores the end of every event, whatever its type.
func TestTheEndOfEveryEventIsAPlace(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]rig.Setup{"without GTIDs": rig.NoGTIDs, "with GTIDs": rig.Full} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			planAtEveryEvent(t, newFixture(t, setup.MySQL(t)))
		})
	}
}

func planAtEveryEvent(t *testing.T, f *fixture) {
	file := f.mysql.Rotate(t).File
	f.exec(t, "INSERT t (id) VALUES (1)")
	start, afterFirst := f.mysql.End(t), f.mysql.Position(t)
	f.exec(t, "BEGIN", "INSERT t (id) VALUES (2)", "INSERT t (id) VALUES (3)", "COMMIT")
	afterSecond := f.mysql.Position(t)
	events := f.mysql.Rows(t, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %d", file, start.Offset))
	f.start(t, api.Streaming)
	f.command(t, "disconnect")

	for _, e := range events {
		want := afterFirst
		if e["Event_type"] == "Xid" {
			want = afterSecond
		}
		if moved, refusal := f.plan(t, api.Move{To: file + ":" + e["End_log_pos"]}); moved.Position != want {
			t.Errorf("the end of %s gives %+v %s, want %s", e["Event_type"], moved, refusal, want)
		}
		if want == afterSecond {
			break
		}
	}

	// Just after it has connected it has 0, and after a rotation the end of the format description. Both give the whole file.
	description := f.mysql.Rows(t, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' LIMIT 1", file))[0]
	f.command(t, "position", "set", file+":0", "--yes")
	f.command(t, "connect")
	f.expect(t, "1 2 3")
	f.moveTo(t, file+":"+description["End_log_pos"])
	f.expect(t, "1 2 3 1 2 3")
}

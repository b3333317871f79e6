package debezium

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// TestTakeover kills the leader while it publishes a transaction of key changes, each of which is two events.
func TestTakeover(t *testing.T) {
	const rows, large = 3000, 2_000_000
	env := newEnv(t, "takeover")
	env.Settings["shape.mask_columns"], env.Settings["shape.omit_columns"] = "*.*.card", "*.*.secret"
	exec(t, env.Name, "CREATE TABLE t (id INT PRIMARY KEY, secret INT, card DATE, note LONGTEXT)")
	// A slow link keeps the leader in the transaction for a while.
	link := rig.NewProxy(t, strings.TrimPrefix(shared.nats.URL(), "nats://"))
	link.Throttle(2 << 20)
	leader := env.Start(t, "a", rig.Settings{"nats.url": "nats://" + link.Addr})
	leader.Await(t, api.Streaming)
	env.Start(t, "b").Await(t, api.Standby)
	stream := rig.NewStream(t, shared.nats.Conn(t), env.Name)
	cursor := stream.Cursor(t)

	exec(t, env.Name, fmt.Sprint("INSERT INTO t (id) WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 99) ",
		"SELECT a.n * 100 + b.n AS id FROM d a, d b WHERE a.n * 100 + b.n < ", rows, " ORDER BY id"),
		fmt.Sprint("UPDATE t SET id = id + ", rows, " ORDER BY id"))
	got := cursor.Until(t, func(m rig.Message) bool { return m.Op == "d" })
	leader.Kill(t)
	t.Logf("the leader died with %d of %d events stored", stream.Count(t), 3*rows)
	exec(t, env.Name, "ALTER TABLE t COMMENT 'not published'",
		fmt.Sprint("UPDATE t SET note = REPEAT('x', ", large, ") WHERE id = ", rows), "TRUNCATE t")
	got = append(got, cursor.Until(t, func(m rig.Message) bool { return m.Op == "t" })...)

	image := func(id int, note string) string { return fmt.Sprintf(`{"id":%d,"card":"***","note":%s}`, id, note) }
	var inserts, moves []string
	for id := range rows {
		inserts = append(inserts, fmt.Sprintf("insert c %d null %s", id, image(id, "null")))
		moves = append(moves, fmt.Sprintf("delete d %d %s null", id, image(id, "null")),
			fmt.Sprintf("insert c %d null %s", id, image(id+rows, "null")))
	}
	want := slices.Concat(inserts, moves, []string{
		"update u 0 " + image(rows, "null") + " " + image(rows, `"`+strings.Repeat("x", large)+`"`), "truncate t 0 null null",
	})
	if len(got) != len(want) {
		t.Fatalf("got %d events, want %d", len(got), len(want))
	}
	ids, pos := map[string]bool{"": true}, 0
	for i, m := range got {
		e := open(t, m)
		text := fmt.Sprintf("%s %s %d %s %s", strings.TrimPrefix(m.Subject, "binlog.takeover.takeover.t."), e.Op, e.Source.Row, e.Before, e.After)
		if text != want[i] || ids[m.HeaderID] || e.Source.Pos < pos {
			t.Fatalf("event %d has the id %q and position %d, after %d, and is\n%.200s, want\n%.200s",
				i, m.HeaderID, e.Source.Pos, pos, text, want[i])
		}
		ids[m.HeaderID], pos = true, e.Source.Pos
	}
}

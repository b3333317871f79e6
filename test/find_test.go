package test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// finder is a running environment, which its methods search with a NATS login alone.
type finder struct {
	*fixture
	replica *rig.Replica
	login   rig.Settings
	marks   int
}

func startFinder(t *testing.T, f *fixture, settings rig.Settings) *finder {
	t.Helper()
	f.Settings = mergedSettings(f.Settings, patient(), settings)
	f.Plain = true
	f.mysql.Exec(t, "CREATE TABLE "+f.db+".marks (id INT PRIMARY KEY)")
	replica := f.Start(t, "a")
	replica.Await(t, api.Streaming)
	return &finder{fixture: f, replica: replica, login: rig.Settings{"env": f.Name, "nats.url": f.nats.URL()}}
}

// exec returns once the statements' events are in the stream.
func (f *finder) exec(t *testing.T, statements ...string) {
	t.Helper()
	f.marks++
	f.mysql.Exec(t, slices.Concat([]string{"USE " + f.db}, statements, []string{fmt.Sprintf("INSERT marks VALUES (%d)", f.marks)})...)
	js := f.nats.JetStream(t)
	rig.Eventually(t, "the mark", func() error {
		stream, err := js.Stream(t.Context(), event.StreamName(f.Name))
		if err != nil {
			return err
		}
		last, err := stream.GetLastMsgForSubject(t.Context(), event.Subject(f.Name, f.db, "marks", ">"))
		if err == nil && !strings.Contains(string(last.Data), fmt.Sprintf(`"after":{"id":%d}`, f.marks)) {
			err = fmt.Errorf("the last is %s", last.Data)
		}
		return err
	})
}

func (f *finder) run(t *testing.T, command, table string, args ...string) *invocation {
	t.Helper()
	// The race detector would take long over so many runs, and over the large rows.
	return invokeBinary(t, rig.PlainBinary(t), f.login, append([]string{command, f.db + "." + table}, args...)...)
}

func (f *finder) find(t *testing.T, code int, table string, args ...string) (h api.RowHistory) {
	t.Helper()
	orFatal(t, json.Unmarshal([]byte(f.run(t, "find", table, append(args, "--json")...).exit(code, "")), &h))
	return h
}

// outline gives each change's operation, with its row's number and its column v.
func outline(h api.RowHistory) string {
	var parts []string
	for _, c := range h.Changes {
		part := c.Op
		if c.Notice != nil {
			part = c.Notice.Notice
		}
		if c.Row > 0 {
			part += fmt.Sprint(c.Row)
		}
		var after struct{ V string }
		if json.Unmarshal(c.After, &after) == nil && after.V != "" {
			part += ":" + after.V
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func (f *finder) expect(t *testing.T, want, table string, args ...string) api.RowHistory {
	t.Helper()
	h := f.find(t, 0, table, args...)
	if got := outline(h); got != want {
		t.Errorf("find %s %q\n got %s\nwant %s", table, args, got, want)
	}
	return h
}

func requireRemark(t *testing.T, remarks []api.Remark, code, phrase string) {
	t.Helper()
	if !slices.ContainsFunc(remarks, func(r api.Remark) bool { return r.Code == code && strings.Contains(r.Text, phrase) }) {
		t.Errorf("no remark %s with %q among %+v", code, phrase, remarks)
	}
}

func findVariants() map[string]rig.Settings {
	return map[string]rig.Settings{
		"plain":      {},
		"partitions": {"nats.partitions": "3", "nats.bigint_as_string": "true"},
		"debezium":   {"nats.format": "debezium"},
	}
}

func TestFindFollowsRowsAndReadsEveryKindOfKey(t *testing.T) {
	t.Parallel()
	for name, settings := range findVariants() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := shared.newFixture(t, "find")
			hashing := rig.Settings{"shape.hash_columns": f.db + ".hashed.k", "shape.hash_key": "a key of sixteen or more"}
			finder := startFinder(t, f, mergedSettings(settings, hashing))
			findAcrossKeys(t, finder, name != "plain")
			findKindsOfKey(t, finder)
			findHashed(t, finder, hashing["shape.hash_key"])
			findBackfilled(t, finder)
			findLarge(t, finder, name != "plain")
		})
	}
}

func findAcrossKeys(t *testing.T, f *finder, splits bool) {
	f.exec(t, "CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(20), other INT DEFAULT 7)",
		"INSERT t (id, v) VALUES (1, 'before'), (70, 'bystander')", "DELETE FROM t WHERE id = 1",
		"INSERT t (id, v) VALUES (1, 'a')", "UPDATE t SET id = 2 WHERE id = 1", "INSERT t (id, v) VALUES (1, 'reused')",
		"UPDATE t SET v = 'b' WHERE id = 2", "UPDATE t SET id = 7 WHERE id = 2", "UPDATE t SET id = 8 WHERE id = 7",
		"INSERT t (id, v) VALUES (7, 'second')", "DELETE FROM t WHERE id = 8", "INSERT t (id, v) VALUES (8, 'third')",
		"TRUNCATE t", "TRUNCATE t")
	move := func(row int, v string) string {
		if splits {
			return fmt.Sprintf("delete%d insert%[1]d:%s", row, v)
		}
		return fmt.Sprintf("update%d:%s", row, v)
	}
	life := "insert1:a " + move(1, "a") + " update1:b " + move(1, "b") + " " + move(1, "b")
	h := f.expect(t, life+" insert2:second delete1 truncate", "t", "7")
	f.expect(t, life+" delete1", "t", "id=2")
	f.expect(t, life+" delete1 insert2:third truncate", "t", "8")
	if c := h.Changes[1]; !regexp.MustCompile(`^{"id":"?1"?}{"id":"?2"?}$`).MatchString(string(c.OldKey) + string(c.NewKey)) {
		t.Errorf("the first change of the key is %+v", c)
	}
	for _, c := range h.Changes {
		if c.Position == "" || !strings.HasPrefix(c.ID, c.Position+"/") || c.Time.IsZero() {
			t.Errorf("a change lacks its place: %+v", c)
		}
	}
	h = f.expect(t, "delete1 truncate", "t", "7", "--limit", "2")
	if h.Earlier == 0 {
		t.Error("the changes that --limit leaves out are not counted")
	}

	// tail cannot look back, so it begins where the row gets the key.
	var sequences []uint64
	for line := range strings.Lines(f.run(t, "tail", "t", "--key", "7", "--no-follow", "--envelope", "--op", "delete,truncate").exit(0, "")) {
		var e struct{ Sequence uint64 }
		orFatal(t, json.Unmarshal([]byte(line), &e))
		sequences = append(sequences, e.Sequence)
	}
	if n := len(sequences); n < 2 || !slices.Equal(sequences[n-2:], []uint64{h.Changes[0].Sequence, h.Changes[1].Sequence}) || n > 3 {
		t.Errorf("tail --key printed the sequences %d, and find %+v", sequences, h.Changes)
	}
}

func findKindsOfKey(t *testing.T, f *finder) {
	const id = "6ccd780c-baba-1026-9564-5b8c656024db"
	cases := []struct {
		column, sought, other string
		given                 []string
	}{
		{"BIGINT", "-9223372036854775807", "-9223372036854775806", []string{"-9223372036854775807"}},
		{"BIGINT UNSIGNED", "18446744073709551615", "18446744073709551614", []string{"18446744073709551615"}},
		{"DECIMAL(8,2)", "19.9", "19.09", []string{"19.9"}},
		{"BINARY(16)", "UNHEX('" + strings.ReplaceAll(id, "-", "") + "')", "'x'", []string{id, "bM14DLq6ECaVZFuMZWAk2w=="}},
		{"BINARY(4)", "0x61ff", "0x61fe", []string{"0x61FF"}},
		{"DATE", "'2026-12-25'", "'2026-12-26'", []string{"2026-12-25"}},
		{"DATETIME(3)", "'2026-12-25 10:00:00.12'", "'2026-12-25 10:00:00'", []string{"2026-12-25 10:00:00.12"}},
		{"TIMESTAMP", "FROM_UNIXTIME(1798192800)", "FROM_UNIXTIME(1798196400)", []string{"2026-12-25T11:00:00+01:00"}},
		{"TIME(1)", "'-01:02:03'", "'01:02:03'", []string{"-1:02:03"}},
		{"BIT(10)", "513", "1", []string{"513"}},
		{"VARCHAR(20) CHARSET utf8mb4", `'Zoë "a=b"'`, "'Zo'", []string{`Zoë "a=b"`, `K=zoe "A=B"`}},
	}
	statements := []string{
		"SET NAMES utf8mb4", "CREATE TABLE `a.b c` (a INT, b CHAR(1), v TEXT, PRIMARY KEY (a, b))",
		"INSERT `a.b c` VALUES (1, 'x', 'no'), (1, 'y', 'yes'), (2, 'y', 'no')",
		"CREATE TABLE keyless (a INT, v TEXT)", "INSERT keyless VALUES (1, 'yes'), (2, 'no')", "UPDATE keyless SET a = a + 2",
	}
	for i, c := range cases {
		statements = append(statements, fmt.Sprintf("CREATE TABLE k%d (k %s PRIMARY KEY, v TEXT)", i, c.column),
			fmt.Sprintf("INSERT k%d VALUES (%s, 'no'), (%s, 'yes')", i, c.other, c.sought))
	}
	f.exec(t, statements...)
	for i, c := range cases {
		for _, given := range c.given {
			f.expect(t, "insert1:yes", fmt.Sprint("k", i), given)
		}
	}
	f.expect(t, "insert1:yes", "`a.b c`", "1", "y")
	f.expect(t, "insert1:yes", "`a.b c`", "b=y", "a=1")
	if f.Settings["nats.format"] == "debezium" {
		requireRemark(t, f.find(t, 0, "`a.b c`", "2").Notes, "key_guessed", "(a)")
		f.run(t, "find", "`a.b c`", "2", "--admin", f.replica.URL).exit(2, "is (a, b)")
		return
	}
	f.run(t, "find", "`a.b c`", "1").exit(2, "is (a, b): give 2 values")
	f.run(t, "find", "k0", "v=yes").exit(2, "is (k)")
	f.run(t, "find", "k0", "-abc").exit(2, "after --")
	f.run(t, "find", "keyless", "1").exit(2, "give column=value, for any of a, v")
	f.expect(t, "insert:yes update:yes", "keyless", "a=1")
}

func findHashed(t *testing.T, f *finder, key string) {
	f.exec(t, "CREATE TABLE hashed (k VARCHAR(20) PRIMARY KEY, v TEXT)", "INSERT hashed VALUES ('bo', 'no'), ('al', 'yes')")
	var row struct{ K string }
	orFatal(t, json.Unmarshal(f.expect(t, "insert1:yes", "hashed", "al", "--shape-hash-key", key).Changes[0].After, &row))
	f.expect(t, "insert1:yes", "hashed", row.K)
	requireRemark(t, f.find(t, 1, "hashed", "al").Reasons, "hashed", "set shape.hash_key")
	requireRemark(t, f.find(t, 1, "hashed", "al", "--shape-hash-key", key+"!").Reasons, "hashed", "not the one")
}

// A backfill has binlogd's own values, also among Debezium's events.
func findBackfilled(t *testing.T, f *finder) {
	f.exec(t, "CREATE TABLE days (day DATE PRIMARY KEY, v TEXT)", "INSERT days VALUES ('2026-01-01', 'no'), ('2026-01-02', 'a')")
	// A backfill waits for its consumer to exist.
	orFatal(t, errorOf(f.nats.JetStream(t).CreateConsumer(t.Context(), event.StreamName(f.Name), jetstream.ConsumerConfig{
		Durable: "search", FilterSubject: event.BackfillSubject(f.Name, "search", f.db, "days"),
	})))
	request := fmt.Sprintf(`{"for": "search", "tables": ["%s.days"], "last": "none"}`, f.db)
	orFatal(t, errorOf(f.nats.Conn(t).Request(event.BackfillRequestSubject(f.Name), []byte(request), rig.Patience)))
	f.replica.AwaitStatus(t, "finish the backfill", func(s api.Status) bool { return len(s.Snapshots) == 1 && s.Snapshots[0].State.Over() })
	f.exec(t, "UPDATE days SET v = 'b'")
	f.expect(t, "insert1:a snapshot_begin backfill1:a snapshot_end update1:b", "days", "2026-01-02")
}

func findLarge(t *testing.T, f *finder, splits bool) {
	f.exec(t, "CREATE TABLE large (name INT PRIMARY KEY, v TEXT, body LONGTEXT)",
		"INSERT large VALUES (5, 'no', ''), (1, 'a', REPEAT('x', 1100000))", "UPDATE large SET name = 2 WHERE name = 1")
	want := "insert1:a update1:a"
	if splits {
		want = "insert1:a delete1 insert1:a"
	}
	f.expect(t, want, "large", "2")
	if c := f.expect(t, want, "large", "1").Changes[0]; !slices.Equal(c.Shortened, []string{"body"}) || len(c.After) > 1000 {
		t.Errorf("a large row has %d bytes, with %q shortened", len(c.After), c.Shortened)
	}
}

func TestFindListsWhatHasNoRowEvent(t *testing.T) {
	t.Parallel()
	f := startFinder(t, shared.newFixture(t, "find"), nil)
	f.exec(t, "CREATE TABLE parent (id INT PRIMARY KEY)",
		"CREATE TABLE child (id INT PRIMARY KEY, p INT, v TEXT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)",
		"CREATE TABLE line (p INT, n INT, v TEXT, PRIMARY KEY (p, n), FOREIGN KEY (p) REFERENCES parent (id) ON UPDATE CASCADE)",
		"INSERT parent VALUES (1), (2), (3)", "INSERT child VALUES (1, 1, 'a'), (2, 2, 'b')", "INSERT line VALUES (3, 1, 'a')",
		"SET binlog_row_image = MINIMAL", "UPDATE child SET v = '\x1b[2J' WHERE id = 1", "SET binlog_row_image = FULL")
	invoke(t, f.Settings, "snapshot", f.db+".child").exit(0, "")
	f.exec(t, "ALTER TABLE child ADD w INT DEFAULT 3", "DELETE FROM parent WHERE id = 2", "DELETE FROM parent WHERE id = 1",
		"ALTER TABLE child COMMENT 'after the row'", "UPDATE parent SET id = 4", "UPDATE line SET v = 'b'")
	if f.mysql.MySQLAtLeast(9, 6) {
		t.Skip("this server logs the rows of a cascade")
	}
	child := f.expect(t, "insert1:a update1:\x1b[2J snapshot_begin read1:\x1b[2J snapshot_end ddl stale cascade1", "child", "1")
	if child.Changes[0].Partial || !child.Changes[1].Partial {
		t.Error("the update, and only that, was logged in part")
	}
	f.expect(t, "insert1:a cascade1 update1:b", "line", "3", "1")
	f.expect(t, "insert1:a cascade1 update1:b", "line", "4", "1")
	requireRemark(t, f.find(t, 1, "child", "9").Reasons, "cascades", "2 cascades")

	out := f.run(t, "find", "child", "1").exit(0, "")
	want := regexp.MustCompile(`Z  update   #\d+  \S+\n    {"id":1}  v: \? -> "\\u001b\[2J"\n    no durable consumer takes it\n`)
	if !want.MatchString(out) {
		t.Errorf("find printed\n%s", out)
	}
}

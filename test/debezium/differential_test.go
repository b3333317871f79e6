//go:build interop

package debezium

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/testbed/rig/sqlgen"
	"github.com/binlogd/binlogd/pkg/event"
)

// difference is a row of the manual's tables of differences.
type difference struct {
	title  string // its first cell
	fields string // of the envelope or of its rows
	// only narrows it to the events of which it is true, if it is set.
	only func(envelope) bool
}

func read(e envelope) bool   { return e.Op == "r" }
func logged(e envelope) bool { return e.Op != "r" }

var differences = []difference{
	{"`ts_ms`, `ts_us`, `ts_ns`", "ts_ms ts_us ts_ns", nil},
	{"`source.name`", "source.name", nil},
	{"`source.pos`, `source.row`", "source.pos source.row", nil},
	{"`source.ts_ms`, `source.ts_us`, `source.ts_ns` of a read", "source.ts_ms source.ts_us source.ts_ns", read},
	{"`source.snapshot` of a read", "source.snapshot", read},

	{"NULL in a column with a default", "null_with_default", nil},
	{"a zero date in a `NOT NULL` column with a default", "zero_with_default", nil},
	{"`BOOLEAN`, in a table created after Debezium's snapshot", "boolean", func(e envelope) bool { return e.Source.Table == "fresh" }},
	{"`FLOAT(M,D)`", "float_scaled", nil},
	{"doubles, times and binary strings inside JSON", "json_odd", logged},

	{"FLOAT in a read", "float_long", read},
	{"TIMESTAMP in a read", "timestamp3 timestamp6 timestamp_required", read},
	{"JSON in a read", "json_nested", read},
	{"the year 0000 in a read", "year_zero date_year_zero datetime_year_zero", read},
}

func TestManualListsTheDifferences(t *testing.T) {
	_, section, _ := strings.Cut(rig.ReadFile(t, "../../docs/start/debezium.md"), "\n## Differences\n")
	section, _, _ = strings.Cut(section, "\n## ")
	section = regexp.MustCompile(`.*\n\|---.*`).ReplaceAllString(section, "") // the tables' heads
	var listed, want []string
	for _, cell := range regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(section, -1) {
		listed = append(listed, cell[1])
	}
	for _, d := range differences {
		want = append(want, d.title)
	}
	if !slices.Equal(listed, want) {
		t.Errorf("the manual lists\n%q, want\n%q", listed, want)
	}
}

// TestAgainstDebezium requires that every field which is not in differences is the same, and that each one there does differ.
func TestAgainstDebezium(t *testing.T) {
	jvm := rig.Debezium(t, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
	env, all := newEnv(t, "shop"), columns
	if sqlgen.For(t, shared.mysql).Vectors {
		all = append(slices.Clip(all), vector)
	}
	exec(t, env.Name, createTable(all, "old"), fillTable(all, "old", 0))
	const peer = "peer"
	_, err := shared.nats.JetStream(t).CreateStream(t.Context(),
		jetstream.StreamConfig{Name: event.StreamName(peer), Subjects: []string{event.Subjects(peer)}})
	check(t, err)
	jvm.StartEngine(t, shared.mysql, nil, shared.nats.URL(), peer,
		rig.Settings{"database.include.list": env.Name, "skipped.operations": "none"})
	replica := env.Start(t, "a", rig.Settings{"source.start": "snapshot"})
	ours, theirs := rig.NewStream(t, shared.nats.Conn(t), env.Name).Cursor(t, replica), rig.NewStream(t, shared.nats.Conn(t), peer).Cursor(t)

	seen := map[string]bool{}
	for range rowCount {
		compare(t, ours.Next(t), theirs.Next(t), seen)
	}
	exec(t, env.Name, fillTable(all, "old", 100), createTable(all, "fresh"), fillTable(all, "fresh", 0),
		"CREATE TABLE keyless (a INT, b TEXT)", "CREATE TABLE pairs (a INT, b CHAR(1), PRIMARY KEY (b, a))",
		"BEGIN", "INSERT INTO keyless VALUES (1, 'a'), (1, 'a')", "INSERT INTO pairs VALUES (1, 'a')", "UPDATE keyless SET a = 2",
		"UPDATE pairs SET b = 'b'", "DELETE FROM keyless", "COMMIT",
		"UPDATE old SET `int` = 7, `varchar` = NULL", "UPDATE old SET id = id + 1000 WHERE id < 100", "DELETE FROM old WHERE id >= 1000",
		"ALTER TABLE pairs ADD c DECIMAL(3,1) FIRST", "UPDATE pairs SET c = 1", "TRUNCATE old")
	for last := false; !last; {
		m := theirs.Next(t)
		compare(t, ours.Next(t), m, seen)
		last = m.Op == "t"
	}
	for _, d := range differences {
		for field := range strings.FieldsSeq(d.fields) {
			if !seen[field] {
				t.Errorf("%s is listed under %q, but did not differ", field, d.title)
			}
		}
	}
}

// compare adds to seen the fields that differ with the manual's leave.
func compare(t *testing.T, ours, theirs rig.Message, seen map[string]bool) {
	t.Helper()
	got, want, e := flatten(t, ours.Data), flatten(t, theirs.Data), open(t, theirs)
	if a, b := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(a, b) {
		t.Fatalf("event %d has the fields\n%v, and Debezium's\n%v", theirs.Sequence, a, b)
	}
	for path := range want {
		if got[path] == want[path] {
			continue
		}
		field := strings.TrimPrefix(strings.TrimPrefix(path, "before."), "after.")
		if slices.ContainsFunc(differences, func(d difference) bool {
			return slices.Contains(strings.Fields(d.fields), field) && (d.only == nil || d.only(e))
		}) {
			seen[field] = true
		} else {
			t.Errorf("event %d (%s on %s): %s is %.200s, and Debezium's %.200s", theirs.Sequence, e.Op, e.Source.Table, path, got[path], want[path])
		}
	}
}

// flatten gives the values of a JSON object by their paths. Numbers keep their spelling, and strings are escaped in one way.
func flatten(t *testing.T, object []byte) map[string]string {
	t.Helper()
	var members map[string]json.RawMessage
	check(t, json.Unmarshal(object, &members))
	flat := map[string]string{}
	for name, value := range members {
		var text string
		switch {
		case bytes.HasPrefix(value, []byte("{")):
			for path, leaf := range flatten(t, value) {
				flat[name+"."+path] = leaf
			}
		case bytes.HasPrefix(value, []byte(`"`)):
			check(t, json.Unmarshal(value, &text))
			flat[name] = `"` + text + `"`
		default:
			flat[name] = string(value)
		}
	}
	return flat
}

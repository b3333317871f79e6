package schemas

import (
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestEvents(t *testing.T) {
	t.Parallel()
	env := newEnv(t, "events", "CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, v LONGTEXT, j JSON, s SET('a'), g POINT)",
		"INSERT t (id, v) VALUES (1, NULL), (2, REPEAT('x', 70000))")
	env.Start(t, "a", rig.Settings{"source.start": "snapshot"})
	stream := rig.NewStream(t, shared.nats.Conn(t), env.Name)
	stream.AwaitCount(t, 2)
	shared.mysql.Exec(t, "USE events",
		`INSERT t VALUES (18446744073709551615, '订单', '{"a": [1]}', 'a', POINT(1, 2))`,
		"UPDATE t SET v = 'new' WHERE id <= 2", "DELETE FROM t WHERE id = 1", "TRUNCATE t",
		"CREATE TABLE keyless (v INT)", "INSERT keyless VALUES (1)", "RENAME TABLE keyless TO renamed",
		"ALTER TABLE t COMMENT '' /*"+strings.Repeat("x", 70000)+"*/", "DROP DATABASE events")
	want := []string{"read", "read object", "insert", "update", "update object", "delete", "truncate",
		"ddl create", "insert", "ddl rename", "ddl object", "ddl drop", "ddl drop", "ddl drop"}

	d := load(t, eventFile)
	var got []string
	for _, m := range stream.Read(t, len(want)) {
		d.requireOutput(t, "", m.Data)
		kind := strings.TrimSpace(m.Op + " " + m.Action)
		if m.Object != nil {
			kind += " object"
			whole, err := object.Fetch(t.Context(), shared.nats.JetStream(t), *m.Object)
			check(t, err)
			d.requireOutput(t, "", whole)
		}
		got = append(got, kind)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the events are %q, want %q", got, want)
	}
}

func TestEventSchemaRefuses(t *testing.T) {
	t.Parallel()
	schema := load(t, eventFile).published("")
	for fields, valid := range map[string]bool{
		`"op": "insert", "gtid": "g", "after": {}`:                          true,
		`"op": "insert", "gtid": "g"`:                                       false,
		`"op": "insert", "after": {}`:                                       true,
		`"op": "read", "gtid": "g", "after": {}`:                            false,
		`"op": "update", "gtid": "g", "after": {}, "changed": []`:           false,
		`"op": "delete", "gtid": "g", "before": {}, "after": {}`:            false,
		`"op": "ddl", "gtid": "g", "action": "rename", "sql": ""`:           false,
		`"op": "insert", "gtid": "g", "object": {"bucket": "b"}`:            false,
		`"op": "read", "after": {}, "object": {"bucket": "b", "name": "n"}`: false,
	} {
		text := `{"id": "i", "db": "d", "table": "t", "ts": "2026-12-25T16:56:49.123456Z", ` + fields + "}"
		if err := schema.Validate(parse(t, []byte(text))); (err == nil) != valid {
			t.Errorf("%s: valid should be %t, but the verdict is %v", text, valid, err)
		}
	}
}

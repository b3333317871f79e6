package values

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/testbed/rig/sqlgen"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestAnyNameReachesSubjectAndJSON(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "odd")
	for _, c := range []struct{ name, token string }{
		{"a.b", "a%2Eb"}, {"a%2Eb", "a%252Eb"}, {"%", "%25"}, {"*", "%2A"}, {">", "%3E"},
		{" a\tb\r\nc\x01\x7f", "%20a%09b%0D%0Ac%01%7F"}, {"a\u00a0\u2028b", "a%C2%A0%E2%80%A8b"},
		{"`'\"\\/", "`'\"\\/"}, {"/*--#;", "/%2A--#;"}, {"TABLE", "TABLE"}, {"1e5", "1e5"}, {"Größe表", "Größe表"},
		{strings.Repeat("é", 50), strings.Repeat("é", 50)},
	} {
		db, name := f.db+c.name, sqlgen.Quote(c.name)
		table := sqlgen.Quote(db) + "." + name
		messages := f.run(t, "CREATE DATABASE "+sqlgen.Quote(db), "CREATE TABLE "+table+" ("+name+" INT PRIMARY KEY)",
			"TRUNCATE "+table, "INSERT INTO "+table+" VALUES (1)", "UPDATE "+table+" SET "+name+" = 2")
		replay(t, db, messages)
		var got, want []string
		for _, m := range messages {
			got = append(got, fmt.Sprint(m.Subject, " ", m.DB, " ", m.Table))
		}
		prefix := "binlog." + f.env + "." + f.db + c.token + "."
		want = append(want, prefix+"%.ddl "+db+" ")
		for _, op := range []string{event.DDL, event.Truncate, event.Insert, event.Update} {
			want = append(want, prefix+c.token+"."+op+" "+db+" "+c.name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("\n got %q\nwant %q", got, want)
		}
	}
}

func TestColumnsThatWereNotLoggedAreLeftOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "image")
	var got []string
	for _, m := range f.run(t,
		"CREATE TABLE t (id INT PRIMARY KEY, n INT DEFAULT 9, body TEXT)",
		"SET binlog_row_image = MINIMAL", "INSERT INTO t (id, body) VALUES (1, 'a')", "UPDATE t SET n = NULL",
		"SET binlog_row_image = NOBLOB", "UPDATE t SET id = 2", "UPDATE t SET body = 'b'",
		"SET binlog_row_image = MINIMAL", "DELETE FROM t")[1:] {
		got = append(got, fmt.Sprintf("%s %s>%s %v %t", m.Key, m.Before, m.After, m.Changed, m.Partial))
	}
	want := []string{
		`{"id":1} >{"id":1,"body":"a"} [] true`,
		`{"id":1} {"id":1}>{"n":null} [n] true`,
		`{"id":2} {"id":1,"n":null}>{"id":2,"n":null} [id] true`,
		`{"id":2} {"id":2,"n":null}>{"id":2,"n":null,"body":"b"} [body] false`,
		`{"id":2} {"id":2}> [] false`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEveryCharacterSet(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "charset")
	var columns, values []string
	for _, name := range sqlgen.For(t, mysql).Charsets {
		columns = append(columns, fmt.Sprintf("`%s` VARCHAR(30) CHARACTER SET %[1]s", name))
		values = append(values, `'a[\\]~ é€őğ Жї Ω ש ع ก ა Ա 中ｶ表한 🐋'`)
	}
	replay(t, f.db, f.run(t, sqlgen.Session, "CREATE TABLE t ("+strings.Join(columns, ", ")+")",
		"INSERT INTO t VALUES ("+strings.Join(values, ", ")+")"))
}

func TestTimesInTheOldFormat(t *testing.T) {
	// Not parallel: it changes how every new table is stored.
	if !mysql.MariaDB {
		t.Skip("only MariaDB can create them")
	}
	f := newFixture(t, "oldtimes")
	messages := f.run(t, "SET GLOBAL mysql56_temporal_format = OFF",
		"CREATE TABLE t (id INT PRIMARY KEY, a DATETIME(6), b TIME(2), c TIMESTAMP(3) NULL, d DATETIME)",
		"SET GLOBAL mysql56_temporal_format = ON", "INSERT INTO t VALUES (1, NOW(6), '-01:02:03.45', NOW(3), NOW())",
		"ALTER TABLE t FORCE", "UPDATE t SET id = 2")
	replay(t, f.db, messages)
}

func TestAnUndecodableChangeHaltsUntilItsTableIsExcluded(t *testing.T) {
	t.Parallel()
	mysql.SkipOn57(t, "a way to log a change that cannot be read")
	f := newFixture(t, "halt")
	cause, fault := `column "culprit"`, []string{
		"CREATE TABLE bad (id INT PRIMARY KEY, culprit JSON)", "INSERT INTO bad VALUES (1, JSON_ARRAY(1, REPEAT('private', 20)))",
		"SET binlog_row_image = MINIMAL, binlog_row_value_options = PARTIAL_JSON",
		"UPDATE bad SET culprit = JSON_SET(culprit, '$[1]', 'private')",
	}
	if mysql.MariaDB {
		cause, fault = "without any column", []string{
			"CREATE TABLE bad (note CHAR(7) PRIMARY KEY DEFAULT 'secret')", "SET binlog_row_image = MINIMAL", "INSERT INTO bad VALUES ()",
		}
	}
	f.run(t, "CREATE TABLE good (id INT PRIMARY KEY)")
	mysql.Exec(t, slices.Concat([]string{"USE " + f.db}, fault, []string{"INSERT INTO good VALUES (1)"})...)
	reason := f.Await(t, api.Halted).Error
	for _, want := range []string{f.db + ".bad", cause, "binlog_row_image", "excluding the table"} {
		if !strings.Contains(reason, want) {
			t.Errorf("the halt does not say %q: %s", want, reason)
		}
	}
	if strings.Contains(f.Log(t), "private") {
		t.Error("the log has row data")
	}

	f.Stop(t)
	f.Set(rig.Settings{"tables.exclude": f.db + ".bad"})
	f.Start(t)
	f.Await(t, api.Streaming)
	messages := f.run(t)
	if slices.ContainsFunc(messages, func(m rig.Message) bool { return m.Op == event.Update }) {
		t.Error("the change that cannot be decoded was published")
	}
	f.expect(t, slices.DeleteFunc(messages, func(m rig.Message) bool { return m.Table == "bad" }), "insert good")
}

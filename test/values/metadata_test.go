package values

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// A table map lists signs and character sets only for the columns that have them, and servers differ on which those are.
func TestNoTypeShiftsTheSignsOrCharacterSetsAfterIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "shift")
	var statements []string
	for i, columns := range []string{
		"c YEAR", "c YEAR, d YEAR, e YEAR, f YEAR, g YEAR, h YEAR", "c BIT(3)", "c DECIMAL(5, 2) UNSIGNED", "c FLOAT", "c DOUBLE", "c BOOL",
		"c DATE", "c TIME", "c DATETIME", "c TIMESTAMP NULL", "c ENUM('é') CHARSET latin2", "c SET('é') CHARSET latin2",
		"c JSON", "c GEOMETRY", "c BLOB", "c BINARY(2)", "c YEAR AS (2000 + id) VIRTUAL",
	} {
		statements = append(statements,
			fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, %s, s INT, u INT UNSIGNED, "+
				"l CHAR(1) CHARSET latin1, k CHAR(1) CHARSET koi8r)", i, columns),
			fmt.Sprintf("INSERT t%d (id, s, u, l, k) VALUES (1, -5, 4294967291, 'é', 'ж')", i))
	}
	replay(t, f.db, f.run(t, append(statements, "CREATE TABLE alone (y YEAR)", "INSERT alone VALUES (2024)")...))
}

func TestIndexesOnExpressionsAddNoColumns(t *testing.T) {
	t.Parallel()
	if !mysql.MySQLAtLeast(8) {
		t.Skip("the server has no such indexes")
	}
	f := newFixture(t, "functional")
	replay(t, f.db, f.run(t,
		"CREATE TABLE t (id INT PRIMARY KEY, j JSON, KEY ((id + 1)), KEY ((CAST(j AS UNSIGNED ARRAY))))",
		"ALTER TABLE t ADD s INT, ADD u INT UNSIGNED", "INSERT t VALUES (1, '[1, 2]', -5, 4294967291)", "UPDATE t SET id = 2"))
}

func TestAliyunsRowIDIsNotPublished(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "aliyun")
	const id = "`__#alibaba_rds_row_id#__`"
	messages := f.run(t,
		// The first is how a dump from Aliyun RDS shows such a table.
		"CREATE TABLE plain (n INT, "+id+" BIGINT NOT NULL AUTO_INCREMENT, KEY ("+id+"))",
		"CREATE TABLE keyed (n INT, "+id+" BIGINT UNSIGNED NOT NULL AUTO_INCREMENT, UNIQUE KEY ("+id+"))",
		"INSERT plain (n) VALUES (7)", "UPDATE plain SET n = 8", "DELETE FROM plain", "INSERT keyed (n) VALUES (9)")[2:]
	f.Post(t, "/v1/snapshots", fmt.Sprintf(`{"tables": ["%s.keyed"]}`, f.db))
	var got []string
	for _, m := range append(messages, f.Next(t)) {
		got = append(got, fmt.Sprintf("%s %s%s%s %v", m.Op, m.Key, m.Before, m.After, m.Changed))
	}
	want := []string{`insert {"n":7} []`, `update {"n":7}{"n":8} [n]`, `delete {"n":8} []`, `insert {"n":9} []`, `read {"n":9} []`}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}

	mysql.Exec(t, "SET binlog_row_image = MINIMAL", "DELETE FROM "+f.db+".keyed")
	if reason := f.Await(t, api.Halted).Error; !strings.Contains(reason, "binlog_row_image = FULL") {
		t.Errorf("a delete that names no row halts with: %s", reason)
	}
}

// Past 4 MiB, a row's values are converted and written in pieces.
func TestLongValuesEqualShortOnes(t *testing.T) {
	t.Parallel()
	mysql.SkipOn57(t, "room for such a row in its default max_allowed_packet")
	db := uniqueName("long")
	mysql.Exec(t, "CREATE DATABASE "+db)
	env := rig.NewEnv(uniqueName("env"), mysql.URL(), etcd.Endpoints(), nats.URL())
	env.Plain = true
	r := env.Start(t, "a", rig.Settings{"tables.include": db + "*.*", "etcd.lease_ttl": rig.LongLease, "shape.omit_columns": db + ".t.filler"})
	r.Await(t, api.Streaming)
	f := &fixture{Replica: r, Cursor: rig.NewStream(t, nats.Conn(t), env.Name).Cursor(t, r), db: db}

	const long = `REPEAT('a"表é\n', 60000)`
	messages := f.run(t,
		"CREATE TABLE t (id INT PRIMARY KEY, filler LONGBLOB, u LONGTEXT, g LONGTEXT CHARSET gbk, w LONGTEXT CHARSET utf16, b LONGBLOB, j JSON)"+
			" CHARSET utf8mb4",
		"SET @v = "+long, "INSERT t VALUES (1, NULL, @v, @v, @v, @v, JSON_OBJECT('a', @v, 'b', JSON_ARRAY(1, @v)))",
		"UPDATE t SET filler = REPEAT('x', 5000000)",
		"/*!80003 SET binlog_row_value_options = PARTIAL_JSON */", "UPDATE t SET j = JSON_REPLACE(j, '$.b[0]', 2), w = CONCAT(w, '.')")
	short, same, changed := messages[1], messages[2], messages[3]
	if same.Op != event.Update || string(same.Before) != string(short.After) ||
		string(same.After) != string(short.After) || len(same.Changed) > 0 {
		t.Errorf("an update that only lengthens the row changes %v, or its values", same.Changed)
	}
	want := strings.Replace(strings.Replace(string(short.After), `\n","b":"`, `\n.","b":"`, 1), `[1,`, `[2,`, 1)
	if string(changed.After) != want || !slices.Equal(changed.Changed, []string{"w", "j"}) {
		t.Errorf("an update of w and j changes %v, or has other values", changed.Changed)
	}
}

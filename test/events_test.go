package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestEventShapes(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "shape")
	f.mysql.Exec(t, "USE "+f.db,
		"CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(9), total DECIMAL(6,2))",
		"CREATE TABLE `line.items` (n INT, order_id BIGINT UNSIGNED, PRIMARY KEY (order_id, n))",
		"CREATE TABLE notes (body TEXT)")
	f.Start(t, "a").Await(t, api.Streaming)

	begun := time.Now().Truncate(time.Second) // MariaDB logs whole seconds
	f.mysql.Exec(t, "USE "+f.db,
		"BEGIN",
		"INSERT INTO orders VALUES (7, 'new', 19.9), (8, NULL, 0)",
		"INSERT INTO `line.items` VALUES (1, 18446744073709551615)",
		"COMMIT",
		"BEGIN", "INSERT INTO orders VALUES (9, 'undone', 1)", "ROLLBACK",
		"UPDATE orders SET status = 'paid' WHERE id = 7",
		"UPDATE orders SET id = 80, total = 5 WHERE id = 8",
		"DELETE FROM orders WHERE id = 7",
		`INSERT INTO notes VALUES ('naïve "🐬"')`)
	ended := time.Now()

	want := []struct{ subject, rest string }{
		{"orders.insert", `{"op":"insert","table":"orders","key":{"id":7},"after":{"id":7,"status":"new","total":"19.90"}}`},
		{"orders.insert", `{"op":"insert","table":"orders","key":{"id":8},"after":{"id":8,"status":null,"total":"0.00"}}`},
		{"line%2Eitems.insert", `{"op":"insert","table":"line.items","key":{"order_id":18446744073709551615,"n":1},
			"after":{"n":1,"order_id":18446744073709551615},"commit":true}`},
		{"orders.update", `{"op":"update","table":"orders","key":{"id":7},"before":{"id":7,"status":"new","total":"19.90"},
			"after":{"id":7,"status":"paid","total":"19.90"},"changed":["status"],"commit":true}`},
		{"orders.update", `{"op":"update","table":"orders","key":{"id":80},"before":{"id":8,"status":null,"total":"0.00"},
			"after":{"id":80,"status":null,"total":"5.00"},"changed":["id","total"],"commit":true}`},
		{"orders.delete", `{"op":"delete","table":"orders","key":{"id":7},"before":{"id":7,"status":"paid","total":"19.90"},"commit":true}`},
		{"notes.insert", `{"op":"insert","table":"notes","after":{"body":"naïve \"🐬\""},"commit":true}`},
	}
	got := f.stream.Read(t, len(want))
	if len(got) != len(want) {
		t.Fatalf("got %d events, want %d", len(got), len(want))
	}
	if err := rig.CheckFraming(got); err != nil {
		t.Error(err)
	}
	for i, m := range got {
		if subject := fmt.Sprintf("binlog.%s.%s.%s", f.Name, f.db, want[i].subject); m.Subject != subject || m.DB != f.db {
			t.Errorf("event %d of database %q is on %s, want %s", i, m.DB, m.Subject, subject)
		}
		if m.Time.Before(begun) || m.Time.After(ended) {
			t.Errorf("event %d has the time %v, want %v to %v", i, m.Time, begun, ended)
		}
		if rest, want := canonical(t, string(m.Data), "id", "db", "gtid", "ts"), canonical(t, want[i].rest); rest != want {
			t.Errorf("event %d:\n got %s\nwant %s", i, rest, want)
		}
		if !f.mysql.MariaDB && f.mysql.Value(t, "SELECT GTID_SUBSET(?, @@gtid_executed)", m.GTID) != "1" {
			t.Errorf("event %d has the GTID %s, which the source never executed", i, m.GTID)
		}
	}
}

// canonical rewrites a JSON object with sorted keys and exact numbers, less some of its fields.
func canonical(t *testing.T, object string, without ...string) string {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(object))
	decoder.UseNumber()
	var fields map[string]any
	if err := decoder.Decode(&fields); err != nil {
		t.Fatalf("%v in %s", err, object)
	}
	maps.DeleteFunc(fields, func(name string, _ any) bool { return slices.Contains(without, name) })
	text, err := json.Marshal(fields)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFiltersChooseTablesAndLeaveIDsAlone(t *testing.T) {
	t.Parallel()
	all := shared.newFixture(t, "filter")
	some := all.sibling(t, "filter")
	some.Settings["tables.include"] = all.db + ".order*," + all.db + ".users"
	some.Settings["tables.exclude"] = "*.*_archive"
	other := uniqueName("other")
	all.mysql.Exec(t, "CREATE DATABASE "+other, "CREATE TABLE "+other+".orders (id INT PRIMARY KEY)")
	for _, table := range []string{"orders", "orders_archive", "users", "sessions"} {
		all.mysql.Exec(t, "CREATE TABLE "+all.db+"."+table+" (id INT PRIMARY KEY)")
	}
	all.Start(t, "a")
	some.Start(t, "a")
	all.Await(t, api.Streaming)
	some.Await(t, api.Streaming)

	all.mysql.Exec(t, "USE "+all.db,
		"BEGIN",
		"INSERT INTO sessions VALUES (1)",
		"INSERT INTO orders VALUES (2)",
		"INSERT INTO users VALUES (3)",
		"INSERT INTO orders_archive VALUES (4)",
		"COMMIT",
		"INSERT INTO "+other+".orders VALUES (5)",
		"INSERT INTO sessions VALUES (6)",
		"INSERT INTO orders VALUES (7)")

	ids := map[string]string{}
	for _, c := range []struct {
		f    *fixture
		want []string
	}{
		{all, []string{"sessions 1", "orders 2", "users 3", "orders_archive 4 commit", "sessions 6 commit", "orders 7 commit"}},
		{some, []string{"orders 2", "users 3 commit", "orders 7 commit"}},
	} {
		var got []string
		for _, m := range c.f.stream.Read(t, len(c.want)) {
			var key struct{ ID int }
			if err := json.Unmarshal(m.Key, &key); err != nil {
				t.Fatalf("%v in %s", err, m.Data)
			}
			row := fmt.Sprint(m.Table, " ", key.ID)
			if id, seen := ids[row]; seen && id != m.ID {
				t.Errorf("%s has the id %s under one filter and %s under another", row, id, m.ID)
			}
			ids[row] = m.ID
			if m.Commit {
				row += " commit"
			}
			got = append(got, row)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("with %s:\n got %q\nwant %q", c.f.Settings["tables.include"], got, c.want)
		}
	}
}

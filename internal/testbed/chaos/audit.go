package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// change is what the binlog and the stream must agree on. A row that it lacks is zero.
type change struct {
	gtid, table, op string
	before, after   row
}

func (c change) String() string {
	return fmt.Sprintf("%s of %s in %s (id %d to %d)", c.op, c.table, c.gtid, c.before.ID, c.after.ID)
}

// audit compares the stream with the binlog, change by change, and its replay with the tables.
func audit(t rig.T, mysql *rig.MySQLServer, messages []rig.Message) {
	got := make([]change, len(messages))
	for i, m := range messages {
		_, place, _ := strings.Cut(m.Transaction(), "@")
		before, after := rowsOf(t, m)
		got[i] = change{gtid: cmp.Or(m.GTID, place), table: m.Table, op: m.Op, before: before, after: after}
	}
	want := readBinlog(t, mysql)
	v := compare(want, got)
	fmt.Printf("%d changes in the binlog, %d events in the stream: %d lost, %d repeated, %d out of order, %d unknown\n",
		len(want), len(got), v.lost, v.repeated, v.late, v.unknown)
	if v.first != "" {
		t.Fatalf("the stream differs from the binlog: %s", v.first)
	}
	must(t, "check ids and commit marks", rig.CheckFraming(messages))
	for _, table := range selectedTables() {
		if replayed, selected := replay(got, table), selectAll(t, mysql, table); !maps.Equal(replayed, selected) {
			t.Fatalf("replaying %s gives %d rows, which differ from the %d that SELECT gives", table, len(replayed), len(selected))
		}
	}
	fmt.Println("replaying the stream gives what SELECT gives")
}

func rowsOf(t rig.T, m rig.Message) (before, after row) {
	if m.Before != nil {
		must(t, "decode "+m.ID, json.Unmarshal(m.Before, &before))
	}
	if m.After != nil {
		must(t, "decode "+m.ID, json.Unmarshal(m.After, &after))
	}
	return before, after
}

// A comparison counts the ways in which a list of changes differs from the true one.
type comparison struct {
	lost, repeated, late, unknown int
	first                         string // empty if there is no difference
}

func compare[C comparable](want, got []C) comparison {
	var v comparison
	note := func(count *int, format string, c C) {
		*count++
		if v.first == "" {
			v.first = fmt.Sprintf(format, c)
		}
	}
	places := make(map[C]int, len(want))
	for i, c := range want {
		places[c] = i
	}
	seen := make([]bool, len(want))
	furthest := 0
	for _, c := range got {
		i, known := places[c]
		switch {
		case !known:
			note(&v.unknown, "the %v was never committed", c)
			continue
		case seen[i]:
			note(&v.repeated, "the %v is repeated", c)
		case i < furthest:
			note(&v.late, "the %v follows a later change", c)
		}
		seen[i] = true
		furthest = max(furthest, i)
	}
	for i, c := range want {
		if !seen[i] {
			note(&v.lost, "the %v is lost", c)
		}
	}
	return v
}

func replay(changes []change, table string) map[int64]row {
	rows := map[int64]row{}
	for _, c := range changes {
		if c.table != table {
			continue
		}
		if c.op != event.Insert {
			delete(rows, c.before.ID)
		}
		if c.op != event.Delete {
			rows[c.after.ID] = c.after
		}
	}
	return rows
}

func selectAll(t rig.T, mysql *rig.MySQLServer, table string) map[int64]row {
	result, err := mysql.DB.QueryContext(t.Context(), "SELECT id, n, note FROM "+database+"."+table)
	must(t, "read "+table, err)
	defer result.Close()
	rows := map[int64]row{}
	for result.Next() {
		var r row
		must(t, "read "+table, result.Scan(&r.ID, &r.N, &r.Note))
		rows[r.ID] = r
	}
	must(t, "read "+table, result.Err())
	return rows
}

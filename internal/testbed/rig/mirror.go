package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// Mirror replays events into tables in memory, as a consumer would, and checks
// each against what it has replayed so far. Its zero value is empty and ready.
type Mirror struct {
	// Partial is for a stream that began after the tables had rows, as one with a
	// snapshot does: an update or delete may then name a row not yet seen.
	Partial bool

	tables map[event.Table]*mirrorTable
}

type mirrorTable struct {
	key []string
	// rows holds the rows by identity. Several rows share an identity only in a table without a key.
	rows map[string][]mirrorRow
}

type mirrorRow struct {
	values Row
	// altered is set once ALTER TABLE may have changed the row without an event.
	// From then on its old values go unchecked, and its columns may differ.
	altered bool
}

// Load replaces all that the mirror holds. After an ALTER TABLE it makes the checks exact again.
func (m *Mirror) Load(tables Tables) {
	clear(m.tables)
	for name, rows := range tables {
		table := m.table(name)
		for _, values := range rows {
			table.add(mirrorRow{values: maps.Clone(values)})
		}
	}
}

// Replay applies messages that hold their rows, as those of a Cursor do.
func (m *Mirror) Replay(t T, messages ...Message) {
	t.Helper()
	for _, msg := range messages {
		if err := m.Apply(msg.Event); err != nil {
			t.Fatalf("message %d: %v\n%.2000s", msg.Sequence, err, msg.Data)
		}
	}
}

// Apply replays one event.
func (m *Mirror) Apply(e event.Event) error {
	name := event.Table{DB: e.DB, Table: e.Table}
	switch {
	case e.Object != nil:
		return errors.New("its rows are in the object store: read it with a Cursor")
	case e.Op == event.Truncate:
		delete(m.tables, name)
	case e.Op != event.DDL:
		return m.change(m.table(name), e)
	case e.Action == "drop":
		maps.DeleteFunc(m.tables, func(t event.Table, _ *mirrorTable) bool { return t == name || t.DB == e.DB && e.Table == "" })
	case e.Action == "rename" && e.From != nil:
		table := m.table(*e.From)
		delete(m.tables, *e.From)
		m.tables[name] = table
	case e.Action == "alter":
		for _, rows := range m.table(name).rows {
			for i := range rows {
				rows[i].altered = true
			}
		}
	case e.Action != "create":
		return fmt.Errorf("it has the action %q, from %v", e.Action, e.From)
	}
	return nil
}

func (m *Mirror) table(name event.Table) *mirrorTable {
	if m.tables == nil {
		m.tables = map[event.Table]*mirrorTable{}
	}
	if m.tables[name] == nil {
		m.tables[name] = &mirrorTable{rows: map[string][]mirrorRow{}}
	}
	return m.tables[name]
}

func (m *Mirror) change(table *mirrorTable, e event.Event) error {
	key, keyErr := parseRow(e.Key)
	before, beforeErr := parseRow(e.Before)
	after, afterErr := parseRow(e.After)
	if err := errors.Join(keyErr, beforeErr, afterErr); err != nil {
		return err
	}
	if (before != nil) != (e.Op == event.Update || e.Op == event.Delete) || (after == nil) != (e.Op == event.Delete) {
		return fmt.Errorf("it has the wrong images for %q", e.Op)
	}
	table.setKey(slices.Sorted(maps.Keys(key)))

	row := mirrorRow{values: Row{}}
	if before != nil {
		if old, ok := table.take(before); ok {
			row = old
		} else if !m.Partial {
			return errors.New("no replayed row matches its before image")
		}
		for column, value := range before {
			if was, known := row.values[column]; known && was != value && !row.altered {
				return fmt.Errorf("column %q was %.300s, but the before image has %.300s", column, was, value)
			}
		}
	}
	maps.Copy(row.values, before)
	maps.Copy(row.values, after)
	if key != nil && table.identity(key) != table.identity(row.values) {
		return errors.New("its key is not that of its row")
	}
	if e.Op == event.Delete {
		return nil
	}
	if key != nil {
		old, taken := table.take(key)
		if taken && e.Op != event.Read {
			return errors.New("a replayed row has its key already")
		}
		for column, was := range old.values {
			if after[column] != was && !old.altered {
				return fmt.Errorf("column %q was %.300s, but the read has %.300s", column, was, after[column])
			}
		}
	}
	table.add(row)
	return checkChanged(e, before, after)
}

func checkChanged(e event.Event, before, after Row) error {
	var want []string
	for column, value := range after {
		// A JSON null and an SQL NULL differ, but look the same.
		if e.Op == event.Update && (before[column] != value || value == "null" && slices.Contains(e.Changed, column)) {
			want = append(want, column)
		}
	}
	slices.Sort(want)
	if !slices.Equal(slices.Sorted(slices.Values(e.Changed)), want) {
		return fmt.Errorf("it lists %q as changed, but the images differ in %q", e.Changed, want)
	}
	return nil
}

func (t *mirrorTable) all() []mirrorRow {
	var rows []mirrorRow
	for _, id := range slices.Sorted(maps.Keys(t.rows)) {
		rows = append(rows, t.rows[id]...)
	}
	return rows
}

func (t *mirrorTable) setKey(key []string) {
	if slices.Equal(key, t.key) {
		return
	}
	rows := t.all()
	t.key = key
	t.rows = map[string][]mirrorRow{}
	for _, row := range rows {
		t.add(row)
	}
}

// identity is a row's key, or all of it if the table has none.
func (t *mirrorTable) identity(values Row) string {
	columns := t.key
	if len(columns) == 0 {
		columns = slices.Sorted(maps.Keys(values))
	}
	var id strings.Builder
	for _, column := range columns {
		id.WriteString(column + "=" + values[column] + " ")
	}
	return id.String()
}

func (t *mirrorTable) add(row mirrorRow) {
	id := t.identity(row.values)
	t.rows[id] = append(t.rows[id], row)
}

func (t *mirrorTable) take(like Row) (mirrorRow, bool) {
	id := t.identity(like)
	rows := t.rows[id]
	if len(rows) == 0 {
		return mirrorRow{}, false
	}
	t.rows[id] = rows[1:]
	if len(rows) == 1 {
		delete(t.rows, id)
	}
	return rows[0], true
}

// Compare returns a difference from want for each table that has one. A table
// that is missing on one side counts as empty.
func (m *Mirror) Compare(want Tables) error {
	for name := range want {
		m.table(name)
	}
	var differences []string
	for name, table := range m.tables {
		if err := table.compare(want[name]); err != nil {
			differences = append(differences, fmt.Sprintf("table %q of %q: %v", name.Table, name.DB, err))
		}
	}
	slices.Sort(differences)
	if len(differences) > 0 {
		return errors.New(strings.Join(differences, "\n"))
	}
	return nil
}

func (t *mirrorTable) compare(want []Row) error {
	left := mirrorTable{key: t.key, rows: maps.Clone(t.rows)}
	for _, values := range want {
		got, ok := left.take(values)
		if !ok {
			return fmt.Errorf("replaying lacks the row %.2000s", t.identity(values))
		}
		for _, column := range slices.Sorted(maps.Keys(values)) {
			if value, known := got.values[column]; value != values[column] && (known || !got.altered) {
				return fmt.Errorf("row %.300s, column %q: replaying gives %.300q, and SELECT %.300q", t.identity(values), column, value, values[column])
			}
		}
		if len(got.values) > len(values) && !got.altered {
			return fmt.Errorf("replaying gives the columns %q", slices.Sorted(maps.Keys(got.values)))
		}
	}
	if extra := left.all(); len(extra) > 0 {
		return fmt.Errorf("replaying gives %d rows too many, such as %.2000s", len(extra), t.identity(extra[0].values))
	}
	return nil
}

// parseRow returns nil for an image that the event does not have.
func parseRow(image json.RawMessage) (Row, error) {
	if image == nil {
		return nil, nil
	}
	var members map[string]json.RawMessage
	err := json.Unmarshal(image, &members)
	row := make(Row, len(members))
	for column, value := range members {
		row[column], err = canonicalJSON(string(value))
		if err != nil {
			break
		}
	}
	return row, err
}

package values

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/testbed/rig/sqlgen"
	"github.com/binlogd/binlogd/pkg/event"
)

// TestReplayEqualsSelect has two readers of each random history. One is live;
// the other connects only when the database has been dropped.
func TestReplayEqualsSelect(t *testing.T) {
	t.Parallel()
	live := newFixture(t, "random")
	late := follow(t, live.db, live.db+"*.*")
	dialect := sqlgen.For(t, mysql)
	var events int
	rapid.Check(t, func(t *rapid.T) {
		late.Post(t, "/v1/disconnect", "")
		h := newHistory(t, dialect, uniqueName(live.db)+sqlgen.Name(t, 0))
		for _, step := range rapid.SliceOfN(rapid.SampledFrom(steps), 12, 30).Draw(t, "steps") {
			h.step(step)
		}
		h.checkpoint(false)
		h.exec("DROP DATABASE " + sqlgen.Quote(h.db))
		late.Post(t, "/v1/connect", "")

		first, second := h.read(live), h.read(late)
		h.check(first)
		if !slices.EqualFunc(first, second, func(a, b rig.Message) bool { return string(a.Data) == string(b.Data) }) {
			h.check(second)
			t.Fatalf("the late reader's events differ from the live reader's")
		}
		events += len(first)
	})
	t.Logf("replayed %d events", events)
}

var steps = []string{"change", "form", "change", "alter", "transaction", "form", "change", "rename", "change", "create", "truncate", "drop"}

// marks is the table whose inserts show where in the stream each checkpoint lies.
const marks = "marks"

// checkpoint is what SELECT gave at one moment.
type checkpoint struct {
	tables rig.Tables
	// altered is set after an ALTER TABLE, which changes rows without events.
	altered bool
}

// history is one session's random work in a database of its own.
type history struct {
	t           *rapid.T
	dialect     sqlgen.Dialect
	conn        *sql.Conn
	db          string
	tables      []*sqlgen.Table
	named       int
	checkpoints []checkpoint
}

func newHistory(t *rapid.T, dialect sqlgen.Dialect, db string) *history {
	conn, err := mysql.Open(t, "").Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	dialect.Generated = !dialect.MariaDB || rapid.Bool().Draw(t, "generated")
	h := &history{t: t, dialect: dialect, conn: conn, db: db}
	h.exec(sqlgen.Session, "SET time_zone = '+05:45'", "CREATE DATABASE "+sqlgen.Quote(db),
		"USE "+sqlgen.Quote(db), "CREATE TABLE "+marks+" (n INT PRIMARY KEY)")
	h.step("form")
	h.create(dialect.WideTable(t, h.name()))
	return h
}

func (h *history) exec(statements ...string) {
	for _, statement := range statements {
		h.t.Logf("%s;", statement)
		if _, err := h.conn.ExecContext(h.t.Context(), statement); err != nil {
			h.t.Fatalf("the server refuses a statement: %v", err)
		}
	}
}

func (h *history) name() string {
	h.named++
	return sqlgen.Name(h.t, h.named)
}

func (h *history) create(table *sqlgen.Table) {
	h.tables = append(h.tables, table)
	h.exec(table.Create(h.t), table.Insert(h.t, 6))
}

func (h *history) step(kind string) {
	if kind == "form" {
		h.exec(rapid.SampledFrom(forms(h.dialect)).Draw(h.t, "form"))
		return
	}
	i := rapid.IntRange(0, len(h.tables)-1).Draw(h.t, "table")
	table := h.tables[i]
	name := sqlgen.Quote(table.Name)
	switch kind {
	case "change":
		h.exec(table.Change(h.t))
	case "transaction":
		h.exec("BEGIN", table.Change(h.t), h.tables[0].Change(h.t), table.Change(h.t), "COMMIT")
	case "alter":
		h.checkpoint(false)
		h.exec(table.Alter(h.t))
		h.checkpoint(true)
	case "rename":
		table.Name = h.name()
		h.exec("RENAME TABLE " + name + " TO " + sqlgen.Quote(table.Name))
	case "create":
		h.create(h.dialect.Table(h.t, h.name()))
	case "truncate":
		h.checkpoint(false)
		h.exec("TRUNCATE "+name, table.Insert(h.t, 3))
	case "drop": // and use the name for another shape
		h.checkpoint(false)
		h.exec("DROP TABLE " + name)
		h.tables = slices.Delete(h.tables, i, i+1)
		h.create(h.dialect.Table(h.t, table.Name))
	}
}

// forms returns the statements that change how rows are logged.
func forms(d sqlgen.Dialect) []string {
	images := []string{"MINIMAL", "FULL", "NOBLOB"}
	if d.MariaDB && d.Generated {
		images = images[1:] // a MINIMAL image would lack them
	}
	var forms []string
	for _, image := range images {
		if d.MySQL57 {
			forms = append(forms, "SET binlog_row_image = "+image)
			continue
		}
		for _, compress := range []string{"ON", "OFF"} {
			if d.MariaDB {
				forms = append(forms, "SET binlog_row_image = "+image+", GLOBAL log_bin_compress = "+compress+", GLOBAL log_bin_compress_min_len = 10")
				continue
			}
			set := "SET binlog_row_image = " + image + ", binlog_transaction_compression = " + compress + ", binlog_row_value_options = "
			// Without the old document, a patch cannot be published.
			forms = append(forms, set+"''")
			if image == "FULL" {
				forms = append(forms, set+"PARTIAL_JSON", set+"PARTIAL_JSON")
			}
		}
	}
	return forms
}

func (h *history) checkpoint(altered bool) {
	h.exec(fmt.Sprintf("INSERT INTO %s VALUES (%d)", marks, len(h.checkpoints)))
	h.checkpoints = append(h.checkpoints, checkpoint{mysql.Select(h.t, h.db), altered})
}

// read leaves out the events of earlier histories that ended early.
func (h *history) read(f *fixture) []rig.Message {
	messages := f.Until(h.t, func(m rig.Message) bool { return m.DB == h.db && m.Table == "" && m.Action == "drop" })
	return slices.DeleteFunc(messages, func(m rig.Message) bool { return m.DB != h.db })
}

func (h *history) check(messages []rig.Message) {
	if err := rig.CheckFraming(messages); err != nil {
		h.t.Fatal(err)
	}
	var mirror rig.Mirror
	left := h.checkpoints
	for _, m := range messages {
		if !strings.HasSuffix(event.Subject("", m.DB, m.Table, m.Op), strings.SplitN(m.Subject, ".", 3)[2]) {
			h.t.Fatalf("an event of %q in %q is on %s", m.Table, m.DB, m.Subject)
		}
		mirror.Replay(h.t, m)
		if m.Table != marks || m.Op != event.Insert {
			continue
		}
		if left[0].altered {
			mirror.Load(left[0].tables)
		} else if err := mirror.Compare(left[0].tables); err != nil {
			h.t.Fatalf("at mark %s: %v", m.Key, err)
		}
		left = left[1:]
	}
	if len(left) > 0 {
		h.t.Fatalf("the stream lacks %d marks", len(left))
	}
}

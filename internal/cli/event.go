package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/pkg/event"
)

const eventTime = "2006-01-02T15:04:05.000Z"

// A palette colours text if it is true.
type palette bool

const (
	red   = "31"
	green = "32"
)

// palette follows no-color.org, by which an empty NO_COLOR does not count.
func (p Program) palette() palette {
	refused := slices.ContainsFunc(p.Environ, func(v string) bool { return v != "NO_COLOR=" && strings.HasPrefix(v, "NO_COLOR=") })
	return palette(terminalWidth(p.Stdout) > 0 && !refused)
}

// paint colours text. It escapes the text first, so that the colour codes are the only control characters in the result.
func (p palette) paint(colour, text string) string {
	if !p {
		return escape(text)
	}
	return "\x1b[" + colour + "m" + escape(text) + "\x1b[0m"
}

// formatEntry puts an event, a notice or a backfill on one line, for a person.
func formatEntry(entry feed.Entry, p palette) string {
	e := entry.Event
	name := e.DB
	if e.Table != "" {
		name += "." + e.Table
	}
	text := detail(e, p)
	if entry.Notice != nil {
		text = noticeDetail(*entry.Notice)
	} else if b := entry.Backfill; b != nil && text == "" {
		text = escape(fmt.Sprintf("%d rows, up to %s", len(b.Rows), b.Key))
	}
	head := fmt.Sprintf("%s  %-8s %s  #%d  ", e.Time.UTC().Format(eventTime), e.Op, name, entry.Sequence)
	return strings.TrimRight(escape(head)+text, " ")
}

func detail(e event.Event, p palette) string {
	switch {
	case e.Object != nil:
		return escape("(rows in the object " + e.Object.Bucket + "/" + e.Object.Name + ")")
	case e.Op == event.DDL:
		return escape(strings.Join(strings.Fields(e.SQL), " "))
	case e.Op == event.Truncate:
		return ""
	case e.Op == event.Insert && e.Partial:
		return p.paint(green, string(e.After)) + "  (the other columns were not logged)"
	case e.Op == event.Insert:
		return p.paint(green, string(e.After))
	case e.Op == event.Delete:
		return p.paint(red, string(e.Before))
	case e.Op == event.Update:
		return difference(e, p)
	}
	return escape(string(e.After))
}

// difference shows an update as its key and the columns that changed. Without
// a key, the other columns stay in to identify the row.
func difference(e event.Event, p palette) string {
	before := feed.ParseRow(e.Before)
	var parts []string
	for _, c := range feed.ParseRow(e.After) {
		old := cmp.Or(string(before.Get(c.Name)), "?")
		if slices.Contains(e.Changed, c.Name) {
			parts = append(parts, escape(c.Name)+": "+p.paint(red, old)+" -> "+p.paint(green, string(c.Value)))
		} else if e.Key == nil {
			parts = append(parts, escape(c.Name+": "+old))
		}
	}
	return strings.TrimLeft(escape(string(e.Key))+"  "+strings.Join(parts, ", "), " ")
}

func noticeDetail(n event.Notice) string {
	parts := []string{n.Notice, n.Reason, n.Action, n.Snapshot}
	for _, field := range [][2]string{{"set", string(n.Set)}, {"where", string(n.Where)}, {"for", n.For}} {
		if field[1] != "" {
			parts = append(parts, field[:]...)
		}
	}
	if n.Complete != nil && !*n.Complete {
		parts = append(parts, "incomplete")
	}
	return escape(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " "))
}

package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/binlogd/binlogd/internal/api"
)

// formatStatus lays a status out for a person. It came from the replica at url.
func formatStatus(s api.Status, url string) string {
	var b strings.Builder
	field := func(name, text string) {
		const width = 12
		if text != "" {
			fmt.Fprintf(&b, "%-*s%s\n", width, name, escapeLines(text, strings.Repeat(" ", width)))
		}
	}
	field("env", s.Env)
	field("state", string(s.EnvState)+since(s.Since))
	if s.Disconnect != nil {
		for _, d := range append([]api.Disconnect{*s.Disconnect}, s.Disconnect.Earlier...) {
			until := "connect"
			if d.Until != nil {
				until = stamp(*d.Until)
			}
			field("disconnect", "by "+d.By+since(d.Since)+", until "+until)
			field("reason", d.Reason)
		}
	}
	field("error", s.Error)
	if r := s.Remedy; r != nil {
		if r.LocalAdmin != "" {
			field("remedy", "on the host of "+s.Node+", since orders from elsewhere need admin.token:")
		}
		for _, command := range r.Commands {
			field("remedy", remedyLine(command, cmp.Or(r.LocalAdmin, url)))
		}
	}
	for _, warning := range s.Warnings {
		if warning != s.Error { // a stopped replica is both
			field("warning", warning)
		}
	}
	field("leader", cmp.Or(s.Leader, "none"))
	if s.ServerID != 0 {
		field("server id", fmt.Sprint(s.ServerID))
	}
	field("position", s.Position)
	field("lag", time.Duration(s.LagSeconds*float64(time.Second)).Round(time.Millisecond).String())
	for _, snapshot := range s.Snapshots {
		if !snapshot.State.Over() {
			field("snapshot", snapshot.ID+" "+describeSnapshot(snapshot))
		}
	}
	for _, column := range s.Hidden {
		field("hidden", column.String())
	}
	field("asked", s.Node+" ("+string(s.State)+")")

	if len(s.Members) > 0 {
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprint(table, "\nNODE\tSTATE\tADMIN\tVERSION\tSETTINGS\n")
		for _, m := range s.Members {
			cells := []string{m.Node, string(m.State), m.Admin, m.Version, m.Settings}
			if m.Leader {
				cells[1] += " (leader)"
			}
			for i := range cells {
				cells[i] = escape(cells[i])
			}
			_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
		_ = table.Flush() // a Builder takes every write
	}
	return b.String()
}

func since(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return " since " + stamp(t)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

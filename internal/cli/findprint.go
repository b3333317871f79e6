package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/pkg/event"
)

// formatHistory writes a row's history for a person.
func formatHistory(h api.RowHistory, p palette) string {
	var b strings.Builder
	if h.Earlier > 0 {
		fmt.Fprintf(&b, "(%d earlier changes are left out; see --limit and --until)\n", h.Earlier)
	}
	several := slices.ContainsFunc(h.Changes, func(c api.RowChange) bool { return c.Row > 1 })
	for _, c := range h.Changes {
		head := fmt.Sprintf("%s  %-8s #%d  %s", c.Time.UTC().Format(eventTime), c.Op, c.Sequence, c.Position)
		head = strings.TrimSpace(head)
		if several && c.Row > 0 {
			head += fmt.Sprintf("  (row %d)", c.Row)
		}
		b.WriteString(escape(head) + "\n")
		for _, line := range []string{changeDetail(c, p), movement(c), formatDeliveries(c)} {
			if line != "" {
				b.WriteString("    " + line + "\n")
			}
		}
	}
	heading := "A change may be missing:"
	if !h.Found {
		heading = fmt.Sprintf("The stream has no change of that row of %s.", escape(filter.Quote(h.DB, h.Table)))
	}
	writeRemarks(&b, heading, h.Reasons)
	writeRemarks(&b, "Notes:", h.Notes)
	return b.String()
}

func writeRemarks(b *strings.Builder, heading string, remarks []api.Remark) {
	if len(remarks) == 0 {
		return
	}
	if b.Len() > 0 {
		b.WriteString("\n")
	}
	b.WriteString(heading + "\n")
	for _, r := range remarks {
		b.WriteString("  - " + escapeLines(r.Text, "    ") + "\n")
	}
}

func changeDetail(c api.RowChange, p palette) string {
	if c.Notice != nil {
		return noticeDetail(*c.Notice)
	}
	return detail(event.Event{
		Op: c.Op, Key: c.Key, Before: c.Before, After: c.After, Changed: c.Changed, Partial: c.Partial, SQL: c.SQL, Object: c.Object,
	}, p)
}

// movement tells a change of the key that the columns do not show.
func movement(c api.RowChange) string {
	if c.OldKey == nil || c.Op == event.Update {
		return ""
	}
	return escape(fmt.Sprintf("the key changes: %s -> %s", c.OldKey, c.NewKey))
}

func formatDeliveries(c api.RowChange) string {
	all := c.Consumers
	if all != nil && len(all) == 0 && c.Notice == nil && c.Op != event.DDL { // few consumers want those
		return "no durable consumer takes it"
	}
	var groups []string
	for _, group := range []struct {
		state api.DeliveryState
		words string
	}{
		{api.Lost, "LOST in a gap"}, {api.Skipped, "SKIPPED by an operator"},
		{api.Pending, "pending"}, {api.Delivered, "delivered, not acknowledged"},
		{api.Passed, "passed"}, {api.BeganAfter, "began after it"}, {api.Unknown, "passed it or began after it"},
	} {
		var names []string
		for _, d := range all {
			if d.State == group.state {
				names = append(names, d.Name)
			}
		}
		if names != nil {
			groups = append(groups, group.words+": "+strings.Join(names, ", "))
		}
	}
	return escape(strings.Join(groups, "; "))
}

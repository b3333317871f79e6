package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/quote"
	"github.com/binlogd/binlogd/pkg/event"
)

// mostBytes bounds the memory of a history, whatever its limit.
const mostBytes = 32 << 20

// changes keeps the latest of a row's changes.
type changes struct {
	list        []api.RowChange
	limit, size int
	earlier     uint64
	numbered    int
}

func newChanges(limit int) *changes {
	return &changes{list: []api.RowChange{}, limit: cmp.Or(max(limit, 0), DefaultLimit)}
}

func (c *changes) add(hit Hit) {
	if hit.row != nil && hit.row.number == 0 {
		hit.row.number = c.number(hit)
	}
	change := hit.Change()
	if n := len(c.list); n > 0 && change.Op == event.Insert && change.OldKey != nil {
		if half := &c.list[n-1]; half.Op == event.Delete && half.Row == change.Row {
			half.OldKey, half.NewKey = change.OldKey, change.NewKey
		}
	}
	c.list = append(c.list, change)
	c.size += sizeOf(change)
	for len(c.list) > c.limit || c.size > mostBytes && len(c.list) > 1 {
		c.size -= sizeOf(c.list[0])
		c.list[0] = api.RowChange{}
		c.list = c.list[1:]
		c.earlier++
	}
}

// number is given a row's first hit. A replay repeats a change under its id, and that is no new row.
func (c *changes) number(first Hit) int {
	// The rows of a backfill share its id.
	if id := first.Event.ID; id != "" && first.Backfill == nil {
		for i := range c.list {
			if earlier := &c.list[i]; earlier.ID == id && earlier.Row > 0 {
				return earlier.Row
			}
		}
	}
	c.numbered++
	return c.numbered
}

func sizeOf(c api.RowChange) int {
	const rest = 1 << 10
	return rest + len(c.Before) + len(c.After) + len(c.SQL) + 3*len(c.Key)
}

// Change describes a hit, without its consumers.
func (h Hit) Change() api.RowChange {
	e := h.Event
	c := api.RowChange{
		Sequence: h.Sequence, Subject: h.Subject, ID: e.ID, Op: e.Op, Time: e.Time.UTC(), Stored: h.Stored.UTC(), Position: e.GTID,
		Changed: e.Changed, Partial: e.Partial, Object: e.Object, SQL: e.SQL, Notice: h.Notice,
	}
	if id, err := position.ParseID(e.ID); err == nil && c.Position == "" && strings.Contains(e.ID, "@") {
		c.Position = id.GTID.String()
	}
	if h.row != nil {
		c.Row = h.row.number
	}
	after := h.image
	if after == nil {
		after = feed.ParseRow(e.After)
	}
	shorten := func(row feed.Row) json.RawMessage {
		row = slices.Clone(row)
		for i, column := range row {
			if len(column.Value) <= longValue {
				continue
			}
			row[i].Value = describeLong(column.Value)
			if !slices.Contains(c.Shortened, column.Name) {
				c.Shortened = append(c.Shortened, column.Name)
			}
		}
		return row.JSON()
	}
	c.Key, c.OldKey, c.NewKey = shorten(h.key), shorten(h.oldKey), shorten(h.newKey)
	c.Before, c.After = shorten(feed.ParseRow(e.Before)), shorten(after)
	return c
}

func describeLong(value []byte) json.RawMessage {
	const shown = 64
	text := unquote(value)
	return quote.JSON(nil, fmt.Appendf(nil, "%s… (%d bytes)", text[:quote.Boundary(text, shown)], len(text)))
}

package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// formatEvent puts an event on one line, for a person.
func formatEvent(e event.Event) string {
	name := e.DB
	if e.Table != "" {
		name += "." + e.Table
	}
	line := fmt.Sprintf("%s  %-8s %s  %s", e.Time.UTC().Format("2006-01-02T15:04:05.000Z"), e.Op, name, detail(e))
	return escape(strings.TrimRight(line, " "))
}

func detail(e event.Event) string {
	switch {
	case e.Object != nil:
		return "(rows in the object " + e.Object.Bucket + "/" + e.Object.Name + ")"
	case e.Op == event.DDL:
		return strings.Join(strings.Fields(e.SQL), " ")
	case e.Op == event.Delete:
		return string(e.Before)
	case e.Op == event.Update:
		return difference(e)
	}
	return string(e.After)
}

// difference shows an update as its key and the columns that changed.
func difference(e event.Event) string {
	var before, after map[string]json.RawMessage
	if len(e.Key) == 0 || json.Unmarshal(e.Before, &before) != nil || json.Unmarshal(e.After, &after) != nil {
		return string(e.Before) + " -> " + string(e.After)
	}
	changes := make([]string, len(e.Changed))
	for i, column := range e.Changed {
		old, logged := before[column]
		if !logged {
			old = json.RawMessage("?")
		}
		changes[i] = fmt.Sprintf("%s: %s -> %s", column, old, after[column])
	}
	return string(e.Key) + "  " + strings.Join(changes, ", ")
}

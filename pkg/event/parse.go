package event

import (
	"net/url"
	"strings"
)

// ParseSubject returns the names and the kind of event that a subject stands
// for, with or without a partition number. It is the same in every format.
func ParseSubject(subject string) (table Table, op string, ok bool) {
	tokens := strings.Split(subject, ".")
	if len(tokens) != 5 && len(tokens) != 6 || tokens[0] != "binlog" {
		return Table{}, "", false
	}
	// Only the lone % of a database-level event fails to decode, and yields "".
	table.DB, _ = url.PathUnescape(tokens[2])
	table.Table, _ = url.PathUnescape(tokens[3])
	return table, tokens[4], true
}

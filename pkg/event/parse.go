package event

import (
	"net/url"
	"strconv"
	"strings"
)

// Route is what a subject says of its events. It is the same in every format.
type Route struct {
	Table Table
	Op    string
	// Partition is zero if binlogd has no nats.partitions.
	Partition int
}

// ParseSubject reads the subject of an event.
func ParseSubject(subject string) (r Route, ok bool) {
	tokens := strings.Split(subject, ".")
	if len(tokens) != 5 && len(tokens) != 6 || tokens[0] != "binlog" {
		return Route{}, false
	}
	// Only the lone % of a database-level event fails to decode, and yields "".
	r.Table.DB, _ = url.PathUnescape(tokens[2])
	r.Table.Table, _ = url.PathUnescape(tokens[3])
	var err error
	if r.Op = tokens[4]; len(tokens) == 6 {
		r.Partition, err = strconv.Atoi(tokens[5])
	}
	return r, err == nil
}

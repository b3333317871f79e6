// Package subject reads the subjects that [event.Subject] writes.
package subject

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// Parts is what a subject says of its events. It is the same in every format.
type Parts struct {
	Table event.Table
	Op    string
	// Partition is zero if binlogd has no nats.partitions.
	Partition int
}

// Parse reports false for a subject that is not an event's.
func Parse(subject string) (p Parts, ok bool) {
	tokens := strings.Split(subject, ".")
	if len(tokens) != 5 && len(tokens) != 6 || tokens[0] != "binlog" {
		return Parts{}, false
	}
	// Only the lone % of a database-level event fails to decode, and yields "".
	p.Table.DB, _ = url.PathUnescape(tokens[2])
	p.Table.Table, _ = url.PathUnescape(tokens[3])
	var err error
	if p.Op = tokens[4]; len(tokens) == 6 {
		p.Partition, err = strconv.Atoi(tokens[5])
	}
	return p, err == nil
}

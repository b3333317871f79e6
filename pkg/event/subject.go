package event

import (
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// StreamName returns the name of an environment's stream.
func StreamName(env string) string { return "BINLOG_" + env }

// Subjects returns the filter that matches every event of an environment and
// none of the records that binlogd keeps for itself in the same stream.
func Subjects(env string) string { return "binlog." + env + ".>" }

// Subject returns the subject of a table's events of one kind. An empty table
// stands for the database itself.
//
// Characters of db and table that a subject cannot hold are percent-encoded,
// so neither can be a wildcard. Op is used as it is, so ">" makes a filter for
// every kind. With nats.partitions a subject has one more token: "insert" and "*"
// then match nothing, and a filter needs "insert.*" or ">".
func Subject(env, db, table, op string) string {
	return "binlog." + env + "." + token(db) + "." + token(table) + "." + op
}

// token encodes a name as one token of a subject. An empty name becomes a lone %.
func token(name string) string {
	if name == "" {
		return "%"
	}
	const hex = "0123456789ABCDEF"
	var b strings.Builder
	b.Grow(len(name))
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		invalid := r == utf8.RuneError && size == 1
		if invalid || strings.ContainsRune(".*>%", r) || unicode.IsSpace(r) || unicode.IsControl(r) {
			for _, c := range []byte(name[:size]) {
				b.Write([]byte{'%', hex[c>>4], hex[c&0xf]})
			}
		} else {
			b.WriteString(name[:size])
		}
		name = name[size:]
	}
	return b.String()
}

// Topic is what a subject says about its events. It is the same in every format.
type Topic struct {
	Table Table
	Op    string
	// Partition is zero if binlogd has no nats.partitions.
	Partition int
}

// ParseSubject reads what [Subject] wrote. It reports false for a subject that is not an event's.
func ParseSubject(subject string) (topic Topic, ok bool) {
	tokens := strings.Split(subject, ".")
	if len(tokens) != 5 && len(tokens) != 6 || tokens[0] != "binlog" {
		return Topic{}, false
	}
	// Only the lone % of a database-level event fails to decode, and yields "".
	topic.Table.DB, _ = url.PathUnescape(tokens[2])
	topic.Table.Table, _ = url.PathUnescape(tokens[3])
	topic.Op = tokens[4]
	if len(tokens) == 5 {
		return topic, true
	}
	var err error
	topic.Partition, err = strconv.Atoi(tokens[5])
	return topic, err == nil
}

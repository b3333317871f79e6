package handler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// subjects returns filters that let through all that is claimed. NATS refuses
// filters that overlap, so a wildcard takes the place of the names under it.
func subjects(env string, partitions []int, claims []protocol.Claim) []string {
	type tokens struct{ db, table string } // as they stand in a subject
	var names []tokens
	for _, c := range claims {
		db, table := filter.Literal(c.Pattern)
		if db == "" {
			names = []tokens{{"*", "*"}}
			break
		}
		parts := strings.Split(event.Subject(env, db, table, c.Op), ".")
		name := tokens{db: parts[2], table: parts[3]}
		if table == "" {
			name.table = "*"
		}
		names = append(names, name)
		if c.Op == event.DDL {
			names = append(names, tokens{name.db, "%"}) // statements about the database itself
		}
	}
	var filters []string
	for _, name := range names {
		if name.table != "*" && slices.Contains(names, tokens{name.db, "*"}) {
			continue
		}
		prefix := "binlog." + env + "." + name.db + "." + name.table
		if len(partitions) == 0 {
			filters = append(filters, prefix+".>")
		}
		for _, p := range partitions {
			filters = append(filters, fmt.Sprintf("%s.*.%d", prefix, p))
		}
	}
	slices.Sort(filters)
	return slices.Compact(filters)
}

// copySubjects returns filters for the notices and backfills that are claimed.
func copySubjects(cfg Config, claims []protocol.Claim) (filters []string) {
	copies := slices.DeleteFunc(slices.Clone(claims), func(c protocol.Claim) bool { return c.Op != event.NoticeOp })
	for _, events := range subjects(cfg.Env, nil, copies) {
		table := strings.Join(strings.Split(events, ".")[2:4], ".")
		filters = append(filters,
			strings.Replace(event.NoticeSubjects(cfg.Env), ">", table, 1),
			strings.Replace(event.BackfillSubjects(cfg.Env), ">", cfg.Name+"."+table, 1))
	}
	return filters
}

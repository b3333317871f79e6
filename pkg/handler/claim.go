package handler

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/pkg/event"
)

// A claim says that some instance has a function for one kind of event on some
// tables. The durable lists the claims of all instances, so that during a deploy
// none acknowledges an event that only another can handle.
type claim struct {
	op, pattern string
	tables      filter.Filter
}

func newClaim(op, pattern string) (claim, error) {
	tables, err := filter.New([]string{pattern}, nil)
	return claim{op: op, pattern: tables.String(), tables: tables}, err
}

func (c claim) String() string { return c.op + " " + c.pattern }

func (c claim) covers(t event.Table, op string) bool {
	if c.op != op {
		return false
	}
	if t.Table == "" {
		return c.tables.MatchDB(t.DB)
	}
	return c.tables.Match(t.DB, t.Table)
}

// encodeClaims gives the same text whatever the order and repetition of claims.
func encodeClaims(claims []claim) string {
	texts := make([]string, len(claims))
	for i, c := range claims {
		texts[i] = c.String()
	}
	slices.Sort(texts)
	encoded, _ := json.Marshal(slices.Compact(texts)) // strings always encode
	return string(encoded)
}

func decodeClaims(encoded string) ([]claim, error) {
	var texts []string
	if err := json.Unmarshal([]byte(encoded), &texts); err != nil {
		return nil, err
	}
	claims := make([]claim, len(texts))
	for i, text := range texts {
		op, pattern, _ := strings.Cut(text, " ")
		var err error
		claims[i], err = newClaim(op, pattern)
		if err != nil {
			return nil, err
		}
	}
	return claims, nil
}

// subjects returns filters that let through all that is claimed. NATS refuses
// filters that overlap, so a wildcard takes the place of the names under it.
func subjects(env string, partitions []int, claims []claim) []string {
	type tokens struct{ db, table string } // as they stand in a subject
	var names []tokens
	for _, c := range claims {
		db, table := filter.Literal(c.pattern)
		if db == "" {
			names = []tokens{{"*", "*"}}
			break
		}
		parts := strings.Split(event.Subject(env, db, table, c.op), ".")
		name := tokens{db: parts[2], table: parts[3]}
		if table == "" {
			name.table = "*"
		}
		names = append(names, name)
		if c.op == event.DDL {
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
func copySubjects(cfg Config, claims []claim) (filters []string) {
	copies := slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.op != event.NoticeOp })
	for _, events := range subjects(cfg.Env, nil, copies) {
		table := strings.Join(strings.Split(events, ".")[2:4], ".")
		filters = append(filters,
			strings.Replace(event.NoticeSubjects(cfg.Env), ">", table, 1),
			strings.Replace(event.BackfillSubjects(cfg.Env), ">", cfg.Name+"."+table, 1))
	}
	return filters
}

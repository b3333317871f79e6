package protocol

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/pkg/event"
)

// A Claim says that some instance has a function for one kind of event on some
// tables. The durable lists the claims of all instances, so that during a deploy
// none acknowledges an event that only another can handle.
type Claim struct {
	Op, Pattern string
	Tables      filter.Filter
}

// NewClaim takes a pattern as in tables.include.
func NewClaim(op, pattern string) (Claim, error) {
	tables, err := filter.New([]string{pattern}, nil)
	return Claim{Op: op, Pattern: tables.String(), Tables: tables}, err
}

func (c Claim) String() string { return c.Op + " " + c.Pattern }

// Covers takes a table without a name for its database.
func (c Claim) Covers(t event.Table, op string) bool {
	if c.Op != op {
		return false
	}
	if t.Table == "" {
		return c.Tables.MatchDB(t.DB)
	}
	return c.Tables.Match(t.DB, t.Table)
}

// EncodeClaims gives the same text whatever the order and repetition of claims.
func EncodeClaims(claims []Claim) string {
	texts := make([]string, len(claims))
	for i, c := range claims {
		texts[i] = c.String()
	}
	slices.Sort(texts)
	encoded, _ := json.Marshal(slices.Compact(texts)) // strings always encode
	return string(encoded)
}

// DecodeClaims undoes EncodeClaims.
func DecodeClaims(encoded string) ([]Claim, error) {
	var texts []string
	if err := json.Unmarshal([]byte(encoded), &texts); err != nil {
		return nil, err
	}
	claims := make([]Claim, len(texts))
	for i, text := range texts {
		op, pattern, _ := strings.Cut(text, " ")
		var err error
		claims[i], err = NewClaim(op, pattern)
		if err != nil {
			return nil, err
		}
	}
	return claims, nil
}

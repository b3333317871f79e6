package config

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	// leastHashKey keeps the key from being guessed. Whoever has the key can test guesses at the hashed values.
	leastHashKey = 16
	// maxPartitions bounds the copies of each DDL event.
	maxPartitions = 256
)

// Shape says what is left out of the stream or masked in it. The zero value changes nothing.
type Shape struct {
	// Omit, Mask and Hash name columns. The first of them that matches holds.
	Omit, Mask, Hash []filter.Member
	// Reveal names columns that are not hidden for having come from a hidden one.
	Reveal   []filter.Member
	MaskText string
	HashKey  HashKey
	OmitOps  []filter.Member
}

// Hiding lists the patterns that hide columns.
func (r Shape) Hiding() []filter.Member { return slices.Concat(r.Omit, r.Mask, r.Hash) }

// HashKey is a secret that does not show in formatted output.
type HashKey []byte

// Format hides the key from every verb.
func (HashKey) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[hidden]") }

// MarshalText hides the key from JSON and slog.
func (HashKey) MarshalText() ([]byte, error) { return []byte("[hidden]"), nil }

// Digest differs between rules that give different streams. It is empty for none, and does not give the key away.
func (r Shape) Digest() string {
	if len(r.Omit)+len(r.Mask)+len(r.Hash)+len(r.OmitOps) == 0 {
		return ""
	}
	mac := hmac.New(sha256.New, r.HashKey)
	lists := [][]filter.Member{r.Omit, r.Mask, r.Hash, r.OmitOps}
	if len(r.Reveal) > 0 { // records hold digests that were made without it
		lists = append(lists, r.Reveal)
	}
	for _, patterns := range lists {
		var texts []string
		for _, p := range patterns {
			texts = append(texts, p.String())
		}
		slices.Sort(texts)
		_, _ = fmt.Fprintf(mac, "%q%q", slices.Compact(texts), r.MaskText)
	}
	return hex.EncodeToString(mac.Sum(nil)[:4])
}

func (d *draft) shapeKeys() []key {
	const replica = PartReplica
	r := &d.Shape
	return []key{
		{"shape.omit_columns", replica, list, "", into(&r.Omit, parseColumns), "db.table.column `patterns` to leave out"},
		{"shape.mask_columns", replica, list, "", into(&r.Mask, parseColumns), "db.table.column `patterns` whose values become shape.mask_text"},
		{"shape.mask_text", replica, 0, "***", into(&r.MaskText, parseMaskText), "`text` that stands for a masked value"},
		{"shape.hash_columns", replica, list, "", into(&r.Hash, parseColumns), "db.table.column `patterns` whose values become keyed hashes"},
		{"shape.hash_key", PartHashKey | replica, secret, "", into(&r.HashKey, parseHashKey), "secret `key` of those hashes"},
		{"shape.reveal_columns", replica, list, "", into(&r.Reveal, parseColumns),
			"db.table.column `patterns` to publish although they came from a hidden column"},
		{"shape.omit_ops", replica, list, "", into(&r.OmitOps, parseOps), "db.table.op `patterns` of events to leave out"},
	}
}

func parseMembers(text, example string) ([]filter.Member, error) {
	var members []filter.Member
	for i, item := range splitList(text) {
		m, err := filter.ParseMember(item)
		if err != nil {
			return nil, fmt.Errorf("needs patterns such as %s, but in number %d: %w", example, i+1, err)
		}
		members = append(members, m)
	}
	return members, nil
}

func parseColumns(text string) ([]filter.Member, error) {
	return parseMembers(text, "shop.users.email")
}

// Operations lists the kinds of event, as settings and flags name them.
func Operations() []string {
	return []string{event.Insert, event.Update, event.Delete, event.Read, event.Truncate, event.DDL}
}

func parseOps(text string) ([]filter.Member, error) {
	ops := Operations()
	members, err := parseMembers(text, "shop.logs.delete")
	for i, m := range members {
		if !slices.ContainsFunc(ops, m.MatchName) {
			return nil, fmt.Errorf("needs one of %s at the end of each pattern, and number %d has none", strings.Join(ops, ", "), i+1)
		}
	}
	return members, err
}

func parseMaskText(text string) (string, error) {
	if len(text) > 256 || !printable(text) {
		return "", errors.New("must be one line of printable text, of at most 256 bytes")
	}
	return text, nil
}

func parseHashKey(text string) (HashKey, error) {
	text = strings.TrimSpace(text)
	if len(text) < leastHashKey || !printable(text) {
		return nil, fmt.Errorf("must be one line of at least %d characters; make one with openssl rand -hex 32", leastHashKey)
	}
	return HashKey(text), nil
}

func parsePartitions(text string) (int, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > maxPartitions {
		return 0, fmt.Errorf("must be a whole number from 1 to %d, or none", maxPartitions)
	}
	return n, nil
}

func (d *draft) checkShape() error {
	if len(d.Shape.Hash) > 0 && d.Shape.HashKey == nil {
		return errors.New("shape.hash_columns needs shape.hash_key, the same on every replica; make one with openssl rand -hex 32")
	}
	return nil
}

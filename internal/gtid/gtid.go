// Package gtid gives MySQL's and MariaDB's transaction identifiers one shape.
package gtid

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// GTID identifies one transaction.
type GTID struct {
	// Origin is a counter of transactions: a server's UUID, followed by ":tag"
	// if there is one, or on MariaDB a domain number.
	Origin string
	Server uint32 // MariaDB only
	Seq    uint64
}

var (
	tagPattern     = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,31}$`)
	mariaDBPattern = regexp.MustCompile(`^(\d+)-(\d+)-(\d+)$`)
)

const uuidLen = 36

// ErrSyntax marks text that Parse cannot read.
var ErrSyntax = errors.New("is not a GTID set: write uuid:1-23 for MySQL or 0-1-23 for MariaDB, with commas between several")

// isDomain tells a MariaDB origin from a MySQL one.
func isDomain(origin string) bool { return len(origin) < uuidLen }

// ParseOne reads a single GTID.
func ParseOne(s string) (GTID, error) {
	set, err := Parse(s)
	if err != nil {
		return GTID{}, err
	}
	if origins := set.Origins(); len(origins) == 1 && (set.MariaDB() || set.Count() == 1) {
		return set.Last(origins[0]), nil
	}
	return GTID{}, fmt.Errorf("%q is not a single GTID", s)
}

// IsZero reports whether g names no transaction.
func (g GTID) IsZero() bool { return g.Origin == "" }

// MariaDB reports whether g is in MariaDB's form.
func (g GTID) MariaDB() bool { return isDomain(g.Origin) }

// Append adds g, as its server writes it, to dst.
func (g GTID) Append(dst []byte) []byte {
	dst = append(dst, g.Origin...)
	if g.MariaDB() {
		dst = append(dst, '-')
		dst = strconv.AppendUint(dst, uint64(g.Server), 10)
		dst = append(dst, '-')
	} else {
		dst = append(dst, ':')
	}
	return strconv.AppendUint(dst, g.Seq, 10)
}

func (g GTID) String() string { return string(g.Append(nil)) }

// MarshalText implements encoding.TextMarshaler.
func (g GTID) MarshalText() ([]byte, error) { return g.Append(nil), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (g *GTID) UnmarshalText(text []byte) (err error) {
	*g, err = ParseOne(string(text))
	return err
}

// Parse reads a GTID set as either server prints it. White space and case do not matter.
func Parse(s string) (Set, error) {
	var set Set
	for part := range strings.SplitSeq(strings.ToLower(strings.Join(strings.Fields(s), "")), ",") {
		if part == "" {
			continue
		}
		if !set.parseServer(part) && !set.parseDomain(part) {
			return Set{}, fmt.Errorf("%q %w", part, ErrSyntax)
		}
	}
	if set.has(true) && set.has(false) {
		return Set{}, fmt.Errorf("%q mixes MySQL's and MariaDB's GTIDs", s)
	}
	return set.rebased(), nil
}

func (s *Set) parseDomain(part string) bool {
	m := mariaDBPattern.FindStringSubmatch(part)
	if m == nil {
		return false
	}
	domain, err1 := strconv.ParseUint(m[1], 10, 32)
	server, err2 := strconv.ParseUint(m[2], 10, 32)
	seq, err3 := strconv.ParseUint(m[3], 10, 64)
	if err1 != nil || err2 != nil || err3 != nil || seq == 0 {
		return false
	}
	// gtid_binlog_state lists a domain once per server; the highest is its position.
	if g := (GTID{strconv.FormatUint(domain, 10), uint32(server), seq}); !s.Contains(g) {
		s.Add(g)
	}
	return true
}

func isUUID(text string) bool { return len(text) == uuidLen && uuid.Validate(text) == nil }

func (s *Set) parseServer(part string) bool {
	fields := strings.Split(part, ":")
	if len(fields) < 2 || !isUUID(fields[0]) {
		return false
	}
	origin := fields[0]
	for i, field := range fields[1:] {
		if i+2 < len(fields) && tagPattern.MatchString(field) {
			origin = fields[0] + ":" + field
			continue
		}
		from, to, isRange := strings.Cut(field, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 63)
		last, err2 := strconv.ParseUint(to, 10, 63)
		if err1 != nil || err2 != nil || first == 0 || last < first {
			return false
		}
		s.history(origin).add(span{first, last})
	}
	return true
}

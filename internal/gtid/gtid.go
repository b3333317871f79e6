// Package gtid gives one shape to the names of transactions: MySQL's GTIDs, MariaDB's, and places in binlog files.
//
// Every [GTID] and every [Set] that is not empty says which [Flavour] it is, and a set never mixes flavours.
// Both are written as their server writes them, and that text is what users see and what is stored.
package gtid

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Flavour is a way to name transactions.
type Flavour uint8

// The flavours. The zero GTID and the empty Set have none.
const (
	// MySQL numbers each server's transactions, as in uuid:23. A set of them can have holes.
	MySQL Flavour = iota + 1
	// MariaDB numbers each domain's transactions, as in 0-1-23. One GTID stands for all of its domain up to it.
	MariaDB
	// File names a transaction by where it begins in one server's binlog, as in binlog.000042:1234. A set is all that
	// lies before a place, and is written the same way. It serves a MySQL without GTIDs. See [LogFile].
	File
)

// GTID identifies one transaction.
type GTID struct {
	Flavour Flavour
	// Origin is a counter of transactions: a server's UUID, followed by ":tag"
	// if there is one, or on MariaDB a domain number, or the base name of binlog files.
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

// ParseOne reads a single GTID.
func ParseOne(s string) (GTID, error) {
	set, err := Parse(s)
	if err != nil {
		return GTID{}, err
	}
	if set.flavour == File {
		file, offset := set.Place()
		return file.Transaction(offset), nil
	}
	if origins := set.Origins(); len(origins) == 1 && (set.flavour == MariaDB || set.Count() == 1) {
		return set.Last(origins[0]), nil
	}
	return GTID{}, fmt.Errorf("%q is not a single GTID", s)
}

// IsZero reports whether g names no transaction.
func (g GTID) IsZero() bool { return g.Origin == "" }

// Number returns the number that g's text ends with.
func (g GTID) Number() uint64 {
	if g.Flavour == File {
		_, offset := g.Place()
		return offset
	}
	return g.Seq
}

// Append adds g, as its server writes it, to dst.
func (g GTID) Append(dst []byte) []byte {
	if g.Flavour == File {
		return g.appendPlace(dst)
	}
	dst = append(dst, g.Origin...)
	if g.Flavour == MariaDB {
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
// It also reads a file and offset.
func Parse(s string) (Set, error) {
	if IsPlace(s) {
		return parsePlace(s)
	}
	var set Set
	var mixed bool
	for part := range strings.SplitSeq(strings.ToLower(strings.Join(strings.Fields(s), "")), ",") {
		if part == "" {
			continue
		}
		earlier := set.flavour
		if !set.parseServer(part) && !set.parseDomain(part) {
			return Set{}, fmt.Errorf("%q %w", part, ErrSyntax)
		}
		mixed = mixed || earlier != 0 && earlier != set.flavour
	}
	if mixed {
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
	g := GTID{Flavour: MariaDB, Origin: strconv.FormatUint(domain, 10), Server: uint32(server), Seq: seq}
	if !s.Contains(g) {
		s.Add(g)
	}
	s.flavour = MariaDB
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
	s.flavour = MySQL
	return true
}

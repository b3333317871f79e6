package gtid

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// In the File flavour, Origin is the base name of the binlog's files. Seq holds a file's number, an offset, and a
// lowest bit that is set for the transaction which begins there. Without that bit, it is the place just before.
const (
	offsetBits = 38
	numberBits = 64 - offsetBits - 1
	// maxNumber leaves room in Seq for the place after any other.
	maxNumber = 1<<numberBits - 2

	// FileStart is the offset of a file's first event.
	FileStart = 4
	// MaxOffset is the highest offset that the File flavour can name.
	MaxOffset = 1<<offsetBits - 1
)

// throughMark follows a set that includes the transaction at its offset, whose end is not known.
const throughMark = "+"

var (
	filePattern  = regexp.MustCompile(`^(.+)\.(\d{6,})$`)
	placePattern = regexp.MustCompile(`^(.+\.\d{6,}):(\d+)(\+?)$`)
)

// LogFile is one of a server's binlog files.
type LogFile struct {
	Base   string
	Number uint64
}

// ParseLogFile reads a name such as binlog.000042.
func ParseLogFile(name string) (LogFile, error) {
	m := filePattern.FindStringSubmatch(name)
	if m == nil {
		return LogFile{}, fmt.Errorf("%q is not the name of a binlog file", name)
	}
	number, err := strconv.ParseUint(m[2], 10, numberBits)
	if err != nil || number > maxNumber {
		return LogFile{}, fmt.Errorf("binlog file %s has a number above %d, which needs gtid_mode = ON", name, maxNumber)
	}
	return LogFile{Base: m[1], Number: number}, nil
}

func (f LogFile) String() string { return string(f.Append(nil)) }

// Append adds the file's name to dst.
func (f LogFile) Append(dst []byte) []byte {
	dst = append(append(dst, f.Base...), '.')
	for limit := uint64(100_000); limit > max(f.Number, 1); limit /= 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, f.Number, 10)
}

// Transaction names the transaction that begins at an offset.
func (f LogFile) Transaction(offset uint64) GTID {
	return GTID{Flavour: File, Origin: f.Base, Seq: (f.Number<<offsetBits|offset)<<1 | 1}
}

// Before returns the transactions that begin before an offset, in this file or an earlier one.
func (f LogFile) Before(offset uint64) Set {
	place := f.Transaction(max(offset, FileStart))
	place.Seq--
	var s Set
	s.Add(place)
	return s
}

// Place returns where a transaction of the File flavour begins.
func (g GTID) Place() (file LogFile, offset uint64) {
	return LogFile{Base: g.Origin, Number: g.Seq >> (offsetBits + 1)}, g.Seq >> 1 & MaxOffset
}

// Before returns all that precedes a transaction of the File flavour.
func (g GTID) Before() Set {
	file, offset := g.Place()
	return file.Before(offset)
}

// Place returns where to read from to go on after a set of the File flavour.
// The transaction that begins there may be in the set.
func (s Set) Place() (file LogFile, offset uint64) { return s.end().Place() }

// end returns the last of a set of the File flavour, which has one origin.
func (s Set) end() GTID {
	for origin := range s.all() {
		return s.Last(origin)
	}
	return GTID{}
}

func (g GTID) appendPlace(dst []byte) []byte {
	file, offset := g.Place()
	return strconv.AppendUint(append(file.Append(dst), ':'), offset, 10)
}

// endText writes g as the end of a set.
func (g GTID) endText() string {
	if g.Seq&1 != 0 {
		return g.String() + throughMark
	}
	return g.String()
}

// fileRanges is Ranges for the File flavour.
func (s Set) fileRanges() string {
	last := s.end()
	start := s.First(last.Origin)
	start.Seq--
	if start.Seq == 0 {
		return "all before " + last.endText()
	}
	return start.endText() + " to " + last.endText()
}

// IsPlace reports whether text has the form of a file and an offset.
func IsPlace(text string) bool { return placePattern.MatchString(strings.TrimSpace(text)) }

// parsePlace reads text for which IsPlace holds.
func parsePlace(text string) (Set, error) {
	m := placePattern.FindStringSubmatch(strings.TrimSpace(text))
	file, err := ParseLogFile(m[1])
	if err != nil {
		return Set{}, err
	}
	offset, err := strconv.ParseUint(m[2], 10, offsetBits)
	if err != nil {
		return Set{}, fmt.Errorf("%q has an offset above %d", text, uint64(MaxOffset))
	}
	set := file.Before(offset)
	if m[3] == throughMark {
		set.Add(file.Transaction(offset))
	}
	return set, nil
}

package position

import (
	"strconv"
	"strings"
)

// Scan is how far a snapshot has read one table. It is zero between tables.
type Scan struct {
	DB    string `json:"db"`
	Table string `json:"table"`
	// Key names the columns that order the rows, and Order digests how they do.
	Key   []string `json:"key,omitempty"`
	Order string   `json:"order,omitempty"`
	// Cursor is the last key that was passed, and Ended is set once no row followed it.
	Cursor string `json:"cursor,omitempty"`
	Ended  bool   `json:"ended,omitempty"`
	// Final is the last key that the table had when its first chunk was read. Rows that come to lie after
	// it are the binlog's, or a table that grows faster than it is read would have no end.
	Final string `json:"final,omitempty"`
	// Again lists keys that the cursor may have passed without their whole rows being published.
	Again []string `json:"again,omitempty"`
}

// ReadID names the nth row of a snapshot: "snapshot-<id>/<db>.<table>/<n>/<key>".
// It holds the key so that the ids after a record say exactly where to go on.
type ReadID struct {
	Snapshot string
	Table    string // from TableKey
	N        uint64
	// Again marks a key from Scan.Again, which does not move the cursor. It is an "r" after n.
	Again bool
	Key   []byte // ASCII without a slash
}

const readPrefix = "snapshot-"

// Append adds the id's text to dst.
func (id ReadID) Append(dst []byte) []byte {
	dst = append(append(append(dst, readPrefix...), id.Snapshot...), '/')
	dst = strconv.AppendUint(append(append(dst, id.Table...), '/'), id.N, 10)
	if id.Again {
		dst = append(dst, 'r')
	}
	return append(append(dst, '/'), id.Key...)
}

// ParseReadID reads what Append wrote.
func ParseReadID(s string) (ReadID, bool) {
	s, ok := strings.CutPrefix(s, readPrefix)
	if !ok {
		return ReadID{}, false
	}
	parts := strings.Split(s, "/")
	if len(parts) != 4 {
		return ReadID{}, false
	}
	number, again := strings.CutSuffix(parts[2], "r")
	n, err := strconv.ParseUint(number, 10, 64)
	return ReadID{Snapshot: parts[0], Table: parts[1], N: n, Again: again, Key: []byte(parts[3])}, err == nil
}

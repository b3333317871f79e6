package position

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/internal/gtid"
)

// ID names a change: "<gtid>/<db>.<table>/<n>" is the nth change to that table
// in that transaction. Counting per table keeps it the same under any filter,
// and on any server, however that one splits rows into events.
//
// Without GTIDs, "<stamp>@<file>:<offset>" takes the place of the GTID.
type ID struct {
	GTID  gtid.GTID
	Table string // from TableKey
	N     uint64
	// Part counts from 1 the messages of a change that makes several, and follows n after a dot. It is otherwise zero.
	Part int
	// Stamp is from [Place.Stamp]. It is used only in the File flavour.
	Stamp uint64
}

// TableKey writes a table's name for use in IDs. It is plain ASCII, since some
// NATS clients accept nothing else in a header.
func TableKey(db, table string) string { return escape(db) + "." + escape(table) }

func isPlain(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}

func escape(name string) string {
	if !strings.ContainsFunc(name, func(c rune) bool { return !isPlain(c) }) {
		return name
	}
	var b strings.Builder
	for _, c := range []byte(name) {
		if isPlain(rune(c)) {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

// Append adds the ID's text to dst.
func (id ID) Append(dst []byte) []byte {
	g := id.GTID
	if g.Flavour == gtid.File {
		dst = append(strconv.AppendUint(dst, id.Stamp, stampBase), '@')
		g.Origin = escape(g.Origin)
	}
	dst = append(g.Append(dst), '/')
	dst = append(append(dst, id.Table...), '/')
	dst = strconv.AppendUint(dst, id.N, 10)
	if id.Part > 0 {
		dst = strconv.AppendInt(append(dst, '.'), int64(id.Part), 10)
	}
	return dst
}

func (id ID) String() string { return string(id.Append(nil)) }

const stampBase = 36

// parseTransaction reads the first part of an id.
func parseTransaction(text string) (g gtid.GTID, stamp uint64, err error) {
	digits, place, stamped := strings.Cut(text, "@")
	if !stamped {
		g, err = gtid.ParseOne(text)
		return g, 0, err
	}
	stamp, err = strconv.ParseUint(digits, stampBase, 64)
	if err != nil {
		return g, 0, err
	}
	place, err = url.PathUnescape(place)
	if err != nil {
		return g, 0, err
	}
	g, err = gtid.ParseOne(place)
	return g, stamp, err
}

// ParseID reads what Append wrote.
func ParseID(s string) (ID, error) {
	parts := strings.Split(s, "/")
	if len(parts) == 3 {
		g, stamp, errGTID := parseTransaction(parts[0])
		number, partNumber, _ := strings.Cut(parts[2], ".")
		n, errN := strconv.ParseUint(number, 10, 64)
		part, errPart := strconv.ParseUint("0"+partNumber, 10, 16)
		if errGTID == nil && errN == nil && errPart == nil {
			return ID{GTID: g, Stamp: stamp, Table: parts[1], N: n, Part: int(part)}, nil
		}
	}
	return ID{}, fmt.Errorf("%q is not an event's id", s)
}

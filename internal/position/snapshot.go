package position

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
)

// Snapshot is a snapshot with what it takes to go on with it.
type Snapshot struct {
	api.Snapshot
	// Last is the TableKey of the latest table to be begun. Tables are read in that order.
	Last string `json:"last,omitempty"`
	Scan Scan   `json:"scan,omitzero"`
	// Unseen names the patterns in which the account may not have been shown every table.
	Unseen string `json:"unseen,omitempty"`
	// Mended is set on a failed snapshot once a later one has read all that it was to.
	Mended bool `json:"mended,omitempty"`
}

// Outstanding reports whether s has failed, and has been neither made up for nor cancelled.
func (s *Snapshot) Outstanding() bool { return s.State == api.Failed && !s.Mended }

// Scan is the progress through one table. It is zero between tables.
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

// NewSnapshot queues a request.
func NewSnapshot(r api.SnapshotRequest, by string, now time.Time) api.Snapshot {
	return api.Snapshot{ID: strings.ToLower(rand.Text()[:8]), State: api.Queued, SnapshotRequest: r, By: by, Asked: now.UTC()}
}

// SnapshotOrder adds a snapshot, or cancels one. Carrying it out twice changes nothing.
type SnapshotOrder struct {
	Rev    int64        `json:"rev"`
	Add    api.Snapshot `json:"add,omitzero"`
	Cancel string       `json:"cancel,omitempty"`
}

// Snapshots is a list, oldest first. Its methods return changed copies, so it may be shared.
type Snapshots []Snapshot

// keepOver is how many snapshots stay listed once they are over, and how many outstanding
// failures besides, so that successes cannot push one out of sight. Every record repeats them.
const keepOver = 5

// Index returns where the snapshot with an id is, or -1.
func (l Snapshots) Index(id string) int {
	return slices.IndexFunc(l, func(s Snapshot) bool { return s.ID == id })
}

// With replaces the snapshot that has the id of s.
func (l Snapshots) With(s Snapshot) Snapshots {
	l = slices.Clone(l)
	l[l.Index(s.ID)] = s
	return l
}

// Obey carries out orders.
func (l Snapshots) Obey(orders []SnapshotOrder) Snapshots {
	l = slices.Clone(l)
	for _, o := range orders {
		if o.Add.ID != "" && l.Index(o.Add.ID) < 0 {
			l = append(l, Snapshot{Snapshot: o.Add})
		}
		switch i := l.Index(o.Cancel); {
		case i < 0:
		case l[i].State == api.Failed:
			l[i].State = api.Cancelled
		case !l[i].State.Over():
			l[i].End(api.Cancelled, "", time.UnixMicro(o.Rev))
		}
	}
	over := map[bool]int{} // by whether they are outstanding
	for i := len(l) - 1; i >= 0; i-- {
		// One that is still among the orders would come back as new.
		if l[i].State.Over() && !slices.ContainsFunc(orders, func(o SnapshotOrder) bool { return o.Add.ID == l[i].ID }) {
			outstanding := l[i].Outstanding()
			over[outstanding]++
			if over[outstanding] > keepOver {
				l = slices.Delete(l, i, i+1)
			}
		}
	}
	return l
}

// End puts s in its last state.
func (s *Snapshot) End(state api.SnapshotState, why string, now time.Time) {
	s.State, s.Error, s.Ended = state, why, now.UTC()
	s.Table, s.Last, s.Scan, s.Unseen = "", "", Scan{}, ""
}

// Published notes that a row is in the stream.
func (l Snapshots) Published(id ReadID) Snapshots {
	i := l.Index(id.Snapshot)
	if i < 0 {
		return l
	}
	s := l[i]
	if s.Rows = id.N; id.Again {
		s.Scan.Again = slices.DeleteFunc(slices.Clone(s.Scan.Again), func(key string) bool { return key == string(id.Key) })
	} else {
		s.Scan.Cursor = string(id.Key)
	}
	return l.With(s)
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

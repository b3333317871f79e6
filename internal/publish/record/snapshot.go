package record

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/position"
)

// Snapshot is a snapshot with what it takes to go on with it.
type Snapshot struct {
	api.Snapshot
	// Tables are read by their depth among the foreign keys, and then by their TableKey. Reached is the latest to be begun.
	Reached Turn `json:"reached,omitzero"`
	// Last is a TableKey up to which all tables have been begun. A release that reads them in that order alone goes by it.
	Last string        `json:"last,omitempty"`
	Scan position.Scan `json:"scan,omitzero"`
	// Begun is set once the stream has the snapshot_begin of the table in Scan.
	Begun bool `json:"begun,omitempty"`
	// Closing is a table whose snapshot_end the stream has yet to get.
	Closing Closing `json:"closing,omitzero"`
	// Unseen names the patterns in which the account may not have been shown every table.
	Unseen string `json:"unseen,omitempty"`
	// Superseded is set on a failed snapshot once a later one has read all that it was to.
	Superseded bool `json:"mended,omitempty"`
}

// Turn is a table's place in the order in which a snapshot reads.
type Turn struct {
	Depth int    `json:"depth,omitempty"`
	Key   string `json:"key"`
}

// Compare orders turns.
func (t Turn) Compare(u Turn) int {
	return cmp.Or(cmp.Compare(t.Depth, u.Depth), cmp.Compare(t.Key, u.Key))
}

// Closing is what a snapshot_end says.
type Closing struct {
	DB       string `json:"db"`
	Table    string `json:"table"`
	Complete bool   `json:"complete,omitempty"`
}

// These are the keys in the ids of a table's two notices. No row has such a key.
const (
	BeginKey = "~begin"
	EndKey   = "~end"
)

// storedSnapshot is a Snapshot's JSON. A release without backfills would send one's rows to every consumer, so a backfill
// is stored as cancelled, with its true state beside that.
type storedSnapshot struct {
	plainSnapshot
	BackfillState api.SnapshotState `json:"backfill_state,omitempty"`
}

type plainSnapshot Snapshot

// MarshalJSON writes a storedSnapshot.
func (s Snapshot) MarshalJSON() ([]byte, error) {
	stored := storedSnapshot{plainSnapshot: plainSnapshot(s)}
	if s.For != "" {
		stored.State, stored.BackfillState = api.Cancelled, s.State
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads a storedSnapshot.
func (s *Snapshot) UnmarshalJSON(data []byte) error {
	var stored storedSnapshot
	err := json.Unmarshal(data, &stored)
	stored.State = cmp.Or(stored.BackfillState, stored.State)
	*s = Snapshot(stored.plainSnapshot)
	return err
}

// CloseTable ends the reading of the table in Scan.
func (s *Snapshot) CloseTable(complete bool) {
	if s.Begun {
		s.Closing = Closing{DB: s.Scan.DB, Table: s.Scan.Table, Complete: complete}
	}
	s.Table, s.Scan, s.Begun = "", position.Scan{}, false
}

// Outstanding reports whether s has failed, and has been neither made up for nor cancelled.
func (s *Snapshot) Outstanding() bool { return s.State == api.Failed && !s.Superseded }

// NewSnapshot queues a request.
func NewSnapshot(r api.SnapshotRequest, by string, now time.Time) api.Snapshot {
	return api.Snapshot{ID: strings.ToLower(rand.Text()[:8]), State: api.Queued, SnapshotRequest: r, By: by, Asked: now.UTC()}
}

// SnapshotOrder adds a snapshot, or cancels one. Carrying it out twice changes nothing.
type SnapshotOrder struct {
	Rev int64        `json:"rev"`
	Add api.Snapshot `json:"add,omitzero"`
	// Backfill takes the place of Add for one consumer's, so that a release without those passes over it.
	Backfill api.Snapshot `json:"backfill,omitzero"`
	Cancel   string       `json:"cancel,omitempty"`
}

// NewOrder returns the order that adds s.
func NewOrder(s api.Snapshot) SnapshotOrder {
	if s.For != "" {
		return SnapshotOrder{Backfill: s}
	}
	return SnapshotOrder{Add: s}
}

func (o SnapshotOrder) added() api.Snapshot {
	if o.Backfill.ID != "" {
		return o.Backfill
	}
	return o.Add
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

// WithOrders returns the list with the orders carried out, and without the oldest of the snapshots that are over.
func (l Snapshots) WithOrders(orders []SnapshotOrder) Snapshots {
	l = slices.Clone(l)
	for _, o := range orders {
		if added := o.added(); added.ID != "" && l.Index(added.ID) < 0 {
			l = append(l, Snapshot{Snapshot: added})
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
		ordered := slices.ContainsFunc(orders, func(o SnapshotOrder) bool { return o.added().ID == l[i].ID })
		if l[i].State.Over() && !ordered && l[i].Closing == (Closing{}) {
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
	s.State = state
	s.Error = why
	s.Ended = now.UTC()
	s.Last, s.Reached, s.Unseen = "", Turn{}, ""
	s.CloseTable(false)
}

// Published notes that a row or a notice is in the stream.
func (l Snapshots) Published(id position.ReadID) Snapshots {
	i := l.Index(id.Snapshot)
	if i < 0 {
		return l
	}
	s := l[i]
	s.Rows = id.N
	switch {
	case string(id.Key) == BeginKey:
		s.Begun = true
	case string(id.Key) == EndKey:
		s.Closing = Closing{}
	case id.Again:
		s.Scan.Again = slices.DeleteFunc(slices.Clone(s.Scan.Again), func(key string) bool { return key == string(id.Key) })
	default:
		s.Scan.Cursor = string(id.Key)
	}
	return l.With(s)
}

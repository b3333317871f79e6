package record

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/position"
)

// Snapshot is a snapshot with what it takes to go on with it.
type Snapshot struct {
	api.Snapshot
	// Last is the TableKey of the latest table to be begun. Tables are read in that order.
	Last string        `json:"last,omitempty"`
	Scan position.Scan `json:"scan,omitzero"`
	// Unseen names the patterns in which the account may not have been shown every table.
	Unseen string `json:"unseen,omitempty"`
	// Superseded is set on a failed snapshot once a later one has read all that it was to.
	Superseded bool `json:"mended,omitempty"`
}

// Outstanding reports whether s has failed, and has been neither made up for nor cancelled.
func (s *Snapshot) Outstanding() bool { return s.State == api.Failed && !s.Superseded }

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

// WithOrders returns the list with the orders carried out, and without the oldest of the snapshots that are over.
func (l Snapshots) WithOrders(orders []SnapshotOrder) Snapshots {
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
	s.State = state
	s.Error = why
	s.Ended = now.UTC()
	s.Table, s.Last, s.Unseen = "", "", ""
	s.Scan = position.Scan{}
}

// Published notes that a row is in the stream.
func (l Snapshots) Published(id position.ReadID) Snapshots {
	i := l.Index(id.Snapshot)
	if i < 0 {
		return l
	}
	s := l[i]
	s.Rows = id.N
	if id.Again {
		s.Scan.Again = slices.DeleteFunc(slices.Clone(s.Scan.Again), func(key string) bool { return key == string(id.Key) })
	} else {
		s.Scan.Cursor = string(id.Key)
	}
	return l.With(s)
}

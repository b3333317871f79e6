package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// scopes returns all that a request's patterns can match among the selected tables.
func (t *Taker) scopes(r api.SnapshotRequest) []filter.Scope {
	selected := t.Config.Tables
	if t.Server.FoldsNames() {
		selected = selected.Fold()
	}
	request, _ := filter.New(r.Tables, nil) // they were checked when they were given; none at all would mean every table
	return selected.Scopes(request)
}

// survey lists the snapshot's tables, and notes where the account may be shown only some.
// It reads the grants before and after, since they can change in between.
func (r *reader) survey(request api.SnapshotRequest) ([]source.Table, error) {
	before, err := r.conn.Sight()
	if err != nil {
		return nil, err
	}
	tables, err := list(r.conn, r.Config, request.Tables)
	if err != nil {
		return nil, err
	}
	r.sight, err = r.conn.Sight()
	if err != nil {
		return nil, err
	}
	scopes := r.scopes(request)
	unseen := nameScopes(slices.Concat(before.Unseen(scopes), r.sight.Unseen(scopes)))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current.Unseen == "" { // it goes on record with the next step
		r.current.Unseen = unseen
	}
	return tables, nil
}

// nameScopes is brief, since every record repeats it.
func nameScopes(scopes []filter.Scope) string {
	const most = 5
	var names []string
	for _, s := range scopes {
		names = append(names, s.String())
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// shortfall says why a snapshot that has come to its end is incomplete. It is empty if it is not.
func shortfall(s record.Snapshot) string {
	var reasons []string
	switch missing := s.TablesTotal - s.TablesDone - s.TablesFailed; {
	case s.TablesTotal == 0:
		reasons = append(reasons, errNoTable.Error())
	case s.TablesFailed > 0:
		first := s.Failures[0]
		reasons = append(reasons, fmt.Sprintf("%d of %d tables failed; %s: %s", s.TablesFailed, s.TablesTotal, first.Table, first.Error))
	case missing > 0:
		reasons = append(reasons,
			fmt.Sprintf("%d of %d tables were dropped or renamed before they were read; ask for those that were renamed",
				missing, s.TablesTotal))
	}
	if s.Unseen != "" {
		reasons = append(reasons, "the account's grants do not cover "+s.Unseen+", so tables there may be hidden from it and left out; "+
			"grant it SELECT on all of that, or name only what it may read, in the request or in tables.include")
	}
	return strings.Join(reasons, "; also, ")
}

func (t *Taker) end(ctx context.Context) error {
	s := &t.current
	why := shortfall(*s)
	s.TablesTotal = max(s.TablesTotal, s.TablesDone+s.TablesFailed)
	if why == "" {
		s.End(api.Done, "", time.Now())
		t.Log.Info("a snapshot has ended", "snapshot", s.ID, "state", s.State, "rows", s.Rows)
		t.mend(s.SnapshotRequest)
	} else {
		s.End(api.Failed, why, time.Now())
		t.Log.Error("a snapshot has failed", "snapshot", s.ID, "state", s.State, "rows", s.Rows, "by", s.By, "error", why)
	}
	err := t.save(ctx)
	t.pick()
	return err
}

// mend marks the failed snapshots of which one that is done has read everything.
func (t *Taker) mend(done api.SnapshotRequest) {
	read := t.scopes(done)
	unread := func(scope filter.Scope) bool { return !slices.ContainsFunc(read, scope.Within) }
	for _, s := range t.Snapshots {
		inRange := len(done.From)+len(done.To) == 0 || slices.Equal(done.From, s.From) && slices.Equal(done.To, s.To)
		if s.Outstanding() && inRange && !slices.ContainsFunc(t.scopes(s.SnapshotRequest), unread) {
			s.Superseded = true
			t.Snapshots = t.Snapshots.With(s)
		}
	}
}

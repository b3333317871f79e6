package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// whyIncomplete says why a snapshot that has come to its end is incomplete. It returns "" for a complete one.
func whyIncomplete(s record.Snapshot) string {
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

// supersede marks each failed snapshot for which a request that is now done has read all that it asked for.
func supersede(list record.Snapshots, done api.SnapshotRequest, selected filter.Filter) record.Snapshots {
	read := requestScopes(selected, done)
	unread := func(scope filter.Scope) bool { return !slices.ContainsFunc(read, scope.Within) }
	for _, s := range list {
		inRange := keyRange(done).IsAll() || slices.Equal(done.From, s.From) && slices.Equal(done.To, s.To)
		if s.Outstanding() && s.For == done.For && inRange && !slices.ContainsFunc(requestScopes(selected, s.SnapshotRequest), unread) {
			s.Superseded = true
			list = list.With(s)
		}
	}
	return list
}

package orders

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/pipeline"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// A search for transactions gets listWithin. The one that checks a list gets longer, so that it comes as far on a busier
// machine. Either leaves the admin API time to wait for the leader.
const listWithin, relistWithin = 5 * time.Second, 15 * time.Second

const skipOneRemedy = "pass over it alone with `binlogd position skip %s`"

// planSkip plans to pass over the transaction that the leader has halted on. old is nil before the environment's first run.
func (o *Service) planSkip(ctx context.Context, m api.Move, old *position.Position, status api.Status) (record.Move, api.Moved, error) {
	leader := o.leader()
	g := leader.HaltedOn
	if m.Skip != "" {
		named, err := gtid.ParseOne(m.Skip)
		if err != nil {
			return record.Move{}, api.Moved{}, fmt.Errorf("%w: %w", api.ErrInvalid, err)
		}
		// On MariaDB and without GTIDs, skipping any later one would skip all before it too.
		if status.EnvState != api.Halted || g != named {
			return record.Move{}, api.Moved{}, fmt.Errorf("%w: the environment has not halted on transaction %s", api.ErrConflict, named)
		}
	}
	if status.EnvState != api.Halted || g.IsZero() {
		return record.Move{}, api.Moved{}, fmt.Errorf("%w: the environment has not halted on a transaction", api.ErrConflict)
	}
	var from gtid.Set
	if old != nil {
		from = old.Done
	}
	to := from.Clone()
	to.Add(g)
	move := record.Move{Skip: &g, To: from}
	moved := api.Moved{From: from.String(), Position: to.String(), Skipped: api.Transactions{GTIDs: g.String(), Count: 1}, DryRun: m.DryRun}
	if !m.All {
		return move, moved, nil
	}
	found, err := o.findAlike(ctx, leader, old, m.Listed)
	if err != nil {
		return record.Move{}, api.Moved{}, err
	}
	move.Later, move.LaterUntil = found.Later, found.Last.UTC()
	moved.Listing = describeAlike(leader, found)
	if m.Listed != "" && m.Listed != moved.Listing.ID {
		return record.Move{}, api.Moved{}, fmt.Errorf("%w: the transactions that halt are not those that were listed; list them again",
			api.ErrConflict)
	}
	moved.Skipped = api.Transactions{GTIDs: strings.Join(moved.Listing.Transactions, ","), Count: uint64(len(found.Transactions))}
	return move, moved, nil
}

func (o *Service) leader() store.Member {
	s := o.observer.State()
	if s.Leading() {
		return s.Self
	}
	return s.View.Members[s.View.Leader]
}

// findAlike searches from the leader's halt. With the id of an earlier listing, it finds no more than that did.
func (o *Service) findAlike(ctx context.Context, leader store.Member, from *position.Position, listed string) (pipeline.Alike, error) {
	g := leader.HaltedOn
	switch c := o.observer.State().View.Checkpoint; {
	case leader.HaltedFor == "":
		return pipeline.Alike{}, fmt.Errorf("%w: later transactions cannot be searched for the cause of this halt; "+
			"follow the remedy in its error, or "+skipOneRemedy, api.ErrConflict, g)
	case from == nil:
		return pipeline.Alike{}, fmt.Errorf("%w: this replica does not know the position yet; try again", api.ErrUnavailable)
	case c != nil && c.Selection != "" && c.Selection != o.config.Selection() && !o.observer.State().Leading():
		return pipeline.Alike{}, fmt.Errorf("%w: this replica selects other changes than the leader; give the order to the leader",
			api.ErrConflict)
	}
	search := pipeline.Search{
		Config: o.config, Rules: o.observer.Rules(), From: *from, Halted: g, Cause: leader.HaltedFor, Within: listWithin,
	}
	if listed != "" {
		text, _, _ := strings.Cut(listed, "-")
		count, err := strconv.Atoi(text)
		if err != nil || count < 1 {
			return pipeline.Alike{}, fmt.Errorf("%w: %q is not the id of a listing, which a dry run gives", api.ErrInvalid, listed)
		}
		search.Count, search.Within = count, relistWithin
	}
	found, err := pipeline.FindAlike(ctx, search)
	switch {
	case err != nil:
		return found, fmt.Errorf("%w: the binlog cannot be searched: %w", api.ErrUnavailable, err)
	case len(found.Transactions) > 0:
		return found, nil
	case found.Stopped != nil:
		return found, fmt.Errorf("%w: the search did not get past the halt's own transaction (%w); try again, or "+skipOneRemedy,
			api.ErrUnavailable, found.Stopped, g)
	}
	return found, fmt.Errorf("%w: the cause of this halt does not show without the definitions that the rows were written under; "+
		skipOneRemedy, api.ErrConflict, g)
}

func describeAlike(leader store.Member, found pipeline.Alike) *api.Listing {
	l := &api.Listing{Cause: string(leader.HaltedFor), First: found.First.UTC(), Last: found.Last.UTC(), Tables: []string{}}
	for _, g := range found.Transactions {
		l.Transactions = append(l.Transactions, g.String())
	}
	digest := sha256.Sum256([]byte(strings.Join(l.Transactions, ",")))
	l.ID = fmt.Sprintf("%d-%x", len(l.Transactions), digest[:8])
	for table := range found.Tables {
		if table.Name == "" {
			l.AnyTable = true
		} else {
			l.Tables = append(l.Tables, table.DB+"."+table.Name)
		}
	}
	slices.Sort(l.Tables)
	if found.Stopped != nil {
		l.Incomplete = found.Stopped.Error() + ". If the environment halts again, run `binlogd position skip --all` again"
	}
	return l
}

package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

var errNoTable = errors.New("no table was found that is selected by tables.include and tables.exclude, and on which the account has SELECT")

// List returns the tables that a request matches. It changes conn's session.
func List(conn *source.Conn, cfg config.Config, r api.SnapshotRequest) ([]source.Table, error) {
	if err := scan.Prepare(conn); err != nil {
		return nil, err
	}
	return listTables(conn, cfg, r)
}

// Check returns an api.ErrInvalid if a request is mistaken, as far as can be told beforehand. It changes conn's session.
func Check(conn *source.Conn, cfg config.Config, rules *shape.Rules, r api.SnapshotRequest) error {
	tables, err := List(conn, cfg, r)
	if err != nil {
		return err
	}
	for _, pattern := range r.Tables {
		if found, _ := matching(conn.Server, tables, pattern); len(found) == 0 {
			return fmt.Errorf("%w: %s: %w", api.ErrInvalid, pattern, errNoTable)
		}
	}
	if keyRange(r).IsAll() {
		return nil
	}
	// Describing thousands of tables would outlast the request. If the range does not fit a later table, that fails when it is read.
	const most = 100
	for _, name := range tables[:min(len(tables), most)] {
		table, err := scan.Describe(conn, name, scan.Secrecy{Hides: rules.Hides, HashKey: rules.HashKey})
		if err == nil {
			err = table.CheckRange(keyRange(r))
		}
		if scan.IsRefusal(err) {
			return fmt.Errorf("%w: %s: %w", api.ErrInvalid, name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// plan is what a snapshot has to read.
type plan struct {
	tables []plannedTable // in the order in which they are read
	grants *source.Grants
	// unseen names the patterns in which the account may not have been shown every table.
	unseen string
}

// makePlan lists a request's tables. It reads the grants before and after, since they can change in between.
func makePlan(conn *source.Conn, cfg config.Config, selected filter.Filter, r api.SnapshotRequest) (plan, error) {
	before, err := conn.Grants()
	if err != nil {
		return plan{}, err
	}
	listed, err := listTables(conn, cfg, r)
	if err != nil {
		return plan{}, err
	}
	var parents map[source.Table][]source.Table
	if len(listed) > 1 {
		parents, err = conn.Parents()
		if err != nil {
			return plan{}, err
		}
	}
	after, err := conn.Grants()
	if err != nil {
		return plan{}, err
	}
	scopes := requestScopes(selected, r)
	unseen := slices.Concat(before.Unseen(scopes), after.Unseen(scopes))
	return plan{tables: parentsFirst(listed, parents), grants: after, unseen: nameScopes(unseen)}, nil
}

// listTables returns the selected tables that match a request's patterns. No pattern means all.
// A backfill also takes those that it names and that do not exist.
func listTables(conn *source.Conn, cfg config.Config, r api.SnapshotRequest) ([]source.Table, error) {
	all, err := conn.Tables()
	if err != nil {
		return nil, err
	}
	for _, pattern := range r.Tables {
		found, _ := matching(conn.Server, all, pattern)
		if db, name := filter.Literal(pattern); r.For != "" && db != "" && name != "" && len(found) == 0 {
			all = append(all, source.Table{DB: db, Name: name})
		}
	}
	return matching(conn.Server, conn.Select(cfg.Tables, all), r.Tables...)
}

func matching(server source.Server, tables []source.Table, patterns ...string) ([]source.Table, error) {
	if len(patterns) == 0 {
		return tables, nil
	}
	f, err := filter.New(patterns, nil)
	return server.Select(f, tables), err
}

// estimateRows adds up how many rows a request will read, or returns zero if that is not known.
// A table that cannot be read counts as empty.
func estimateRows(conn *source.Conn, secrecy scan.Secrecy, tables []plannedTable, r api.SnapshotRequest) (uint64, error) {
	// Counting stops at so many rows, of one table and of all. After that the optimiser is believed.
	const countUpTo, countInAll = 20_000, 200_000
	var rows uint64
	for _, table := range tables {
		limit := uint64(countUpTo)
		if rows >= countInAll {
			limit = 0
		}
		n, known, err := scan.Estimate(conn, table.Table, keyRange(r), secrecy, limit)
		switch {
		case scan.IsRefusal(err):
		case err != nil || !known:
			return 0, err
		}
		rows += n
	}
	return rows, nil
}

// selection returns the filter of the selected tables, as a server compares their names.
func selection(cfg config.Config, server source.Server) filter.Filter {
	if server.FoldsNames() {
		return cfg.Tables.Fold()
	}
	return cfg.Tables
}

// requestScopes returns all that a request's patterns can match among the selected tables.
func requestScopes(selected filter.Filter, r api.SnapshotRequest) []filter.Scope {
	// The patterns were checked when they were given. A filter without any matches every table.
	requested, _ := filter.New(r.Tables, nil)
	return selected.Scopes(requested)
}

// nameScopes names only the first few scopes, since every record repeats the text.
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

func keyRange(r api.SnapshotRequest) scan.Range { return scan.Range{From: r.From, To: r.To} }

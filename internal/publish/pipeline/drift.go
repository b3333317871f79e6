package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/pkg/event"
)

// This file tells consumers which tables an order or a change of settings has made stale.

// owed is the series of notices that a run begins with.
type owed struct {
	series  string
	notices []event.Notice // in the order of their TableKeys
	// settled is what the record says once they are in the stream.
	settled record.Drift
}

// planDrift works out the notices that are owed, and returns what the record must say until they are published.
func (p *producer) planDrift(ctx context.Context, stored record.Record, isFirstRun bool, skipped skipped) (record.Drift, error) {
	settings := p.rules.Load().Settings()
	p.owed.settled = record.Drift{Settings: &settings}
	drift := stored.Drift
	// Under other settings the list is another, so its series starts anew.
	muted, selection := p.notices.muted != "", p.Config.Selection()
	if muted || !strings.HasSuffix(drift.Series, selection) || drift.Toward != nil && !sameSettings(*drift.Toward, settings) {
		drift.Abandon()
	}
	switch old := drift.Settings; {
	case muted:
		// The old settings stay, so that a table which drops out meanwhile gets its notice later.
		told := *cmp.Or(old, &settings)
		told.Muted = true
		p.owed.settled = record.Drift{Settings: &told, Abandoned: drift.Abandoned}
		return p.owed.settled, nil
	case isFirstRun:
		return p.owed.settled, nil
	case old == nil:
		// The last run was of a release without notices. If the stream had their subjects, that was a rollback.
		skipped.all = skipped.all || !p.notices.added
	case old.Muted, drift.SkipsDropped:
		skipped.all = true
	case sameSettings(*old, settings) && len(drift.Abandoned) == 0 && !skipped.any():
		return p.owed.settled, nil
	}
	notices, err := p.staleTables(ctx, *cmp.Or(drift.Settings, &settings), drift.Abandoned, skipped)
	if err != nil || len(notices) == 0 {
		return p.owed.settled, err
	}
	if drift.Series == "" {
		drift.Series = strings.ToLower(rand.Text()[:8]) + selection
	}
	drift.Toward = &settings
	p.owed.series = drift.Series
	p.owed.notices = slices.DeleteFunc(notices, func(n event.Notice) bool { return position.TableKey(n.DB, n.Table) <= drift.Last })
	return drift, nil
}

// sameSettings compares them as they are stored, where an empty list is none.
func sameSettings(a, b record.Settings) bool {
	first, _ := json.Marshal(a) // strings always encode
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// staleTables compares each table with the settings that its consumers were last told of: old, unless an abandoned series reached it.
func (p *producer) staleTables(
	ctx context.Context, old record.Settings, abandoned []record.Abandoned, skipped skipped,
) ([]event.Notice, error) {
	rules, fold := p.rules.Load(), p.server.FoldsNames()
	patterns := slices.Concat(rules.Settings().Include, old.Include)
	var comparisons []shape.Comparison
	for _, a := range abandoned {
		patterns = append(patterns, a.Settings.Include...)
		comparisons = append(comparisons, rules.Since(a.Settings))
	}
	sinceOld := rules.Since(old)
	tables, err := p.namedTables(ctx, patterns)
	if err != nil {
		return nil, err
	}
	if err := p.addCascades(skipped); err != nil {
		return nil, err
	}
	for name := range skipped.tables {
		if _, listed := tables[name]; !listed && name.Name != "" && p.selected.Match(name.DB, name.Name) {
			tables[name] = nil
		}
	}
	var notices []event.Notice
	for name, definition := range tables {
		since, key := sinceOld, position.TableKey(name.DB, name.Name)
		if i := slices.IndexFunc(abandoned, func(a record.Abandoned) bool { return key <= a.Last }); i >= 0 {
			since = comparisons[i]
		}
		n := event.Notice{Notice: event.Stale, DB: name.DB, Table: name.Name}
		switch was, is := since.WasSelected(name, fold), p.selected.Match(name.DB, name.Name); {
		case !was && !is:
			continue
		case !is:
			n.Reason = event.ReasonUnselected
		case !was:
			n.Reason = event.ReasonSelected
		case since.Reshaped(name, definition, fold):
			n.Reason = event.ReasonShape
		case skipped.all, skipped.tables[name], skipped.tables[schema.Name{DB: name.DB}]:
			n.Reason = event.ReasonSkipped
		default:
			continue
		}
		notices = append(notices, n)
	}
	slices.SortFunc(notices, func(a, b event.Notice) int {
		return strings.Compare(position.TableKey(a.DB, a.Table), position.TableKey(b.DB, b.Table))
	})
	return notices, nil
}

// addCascades adds the tables that the skipped changes may have cascaded to.
func (p *producer) addCascades(s skipped) error {
	if !p.cascades || len(s.tables) == 0 {
		return nil
	}
	graph, err := p.definitions.Graph(s.last)
	for _, table := range slices.Collect(maps.Keys(s.tables)) {
		for _, child := range graph.Descendants(table) {
			s.tables[child] = true
		}
	}
	return err
}

// knownTables returns those of namedTables that are selected.
func (p *producer) knownTables(ctx context.Context) (map[schema.Name]*schema.Table, error) {
	include, _ := p.Config.Tables.Patterns()
	tables, err := p.namedTables(ctx, include)
	maps.DeleteFunc(tables, func(name schema.Name, _ *schema.Table) bool { return !p.selected.Match(name.DB, name.Name) })
	return tables, err
}

// namedTables returns the tables that the definitions, the stream or the patterns name, with their definitions if any.
func (p *producer) namedTables(ctx context.Context, patterns []string) (map[schema.Name]*schema.Table, error) {
	tables := map[schema.Name]*schema.Table{}
	published, err := p.stream.Tables(ctx, "")
	if err != nil {
		return nil, writer.StreamError(ctx, err)
	}
	for _, t := range published {
		tables[schema.Name{DB: t.DB, Name: t.Table}] = nil
	}
	for _, pattern := range patterns {
		if db, table := filter.Literal(pattern); db != "" && table != "" {
			tables[schema.Name{DB: db, Name: table}] = nil
		}
	}
	if p.definitions != nil {
		if err := p.definitions.Load(); err != nil {
			return nil, err
		}
		for c := range p.definitions.Tables() {
			tables[c.Name] = c.Table
		}
	}
	maps.DeleteFunc(tables, func(name schema.Name, t *schema.Table) bool {
		return name.Name == "" || t != nil && t.Sequence
	})
	return tables, nil
}

// payOwed publishes the notices, before any change.
func (p *producer) payOwed(ctx context.Context) error {
	if p.owed.series == "" {
		return nil
	}
	for _, n := range p.owed.notices {
		id := position.ReadID{Snapshot: p.owed.series, Table: position.TableKey(n.DB, n.Table), Again: true}
		if err := p.notifyBetween(ctx, id, n); err != nil {
			return err
		}
	}
	settled := p.owed.settled
	p.owed = owed{}
	return p.queue.note(ctx, func() { p.queue.batcher.SaveDrift(settled) })
}

// notifyBetween publishes a notice between transactions.
func (p *producer) notifyBetween(ctx context.Context, id position.ReadID, n event.Notice) error {
	d := p.draftRead(p.noticeRoute(&n), id, time.Now())
	d.Data = format.AppendNotice(d.Data, p.meta(d), n)
	d.notice = true
	return p.putRead(ctx)
}

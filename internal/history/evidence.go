package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
)

// replicaTimeout is short, since a search does without the replica's answers.
const replicaTimeout = 2 * time.Second

// evidence is what a search looks up besides the table's messages. Each part may be missing.
type evidence struct {
	durables []durable
	record   *record.Record
	status   *api.Status
	// near lists tables with events whose names are like that of a table without any.
	near []string

	durablesErr, recordErr, statusErr error
}

// lastRecord reads through a consumer, which every login may make.
func (s *search) lastRecord(ctx context.Context) (last *record.Record, err error) {
	within := feed.Range{Subjects: []string{streamspec.RecordSubject(s.Env)}, Last: true}
	var records record.Joiner
	join := func(_ *feed.Reader, m feed.Message) error {
		if from, isPart := record.WholeFrom(m.Body); isPart && within.Last {
			within.From = from
			return nil
		}
		whole, err := records.Add(m.Sequence, m.Body)
		last = cmp.Or(whole, last)
		return err
	}
	_, err = s.each(ctx, within, join)
	if err == nil && within.From != 0 {
		within.Last = false
		_, err = s.each(ctx, within, join)
	}
	return last, err
}

func (s *search) status(ctx context.Context) (*api.Status, error) {
	if s.Replica == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	status, err := s.Replica.Status(ctx)
	if err != nil {
		return nil, err
	}
	return &status, nil
}

// definedKey returns a function that asks the replica for the table's key, once.
func (s *search) definedKey() func(context.Context) []string {
	var columns []string
	asked := s.Replica == nil
	return func(ctx context.Context) []string {
		if !asked {
			asked = true
			ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
			defer cancel()
			if d, err := s.Replica.Definition(ctx, s.Table.DB, s.Table.Table); err == nil {
				columns = d.Key
			}
		}
		return columns
	}
}

func (s *search) nearNames(ctx context.Context) []string {
	const most = 3
	if s.hasEvents {
		return nil
	}
	stream, err := s.js.Stream(ctx, event.StreamName(s.Env)) // Info would change s.stream under the other lookups
	if err != nil {
		return nil
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(event.Subjects(s.Env)))
	if err != nil {
		return nil
	}
	distance := func(a, b string) int { return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b)) }
	near := map[string]int{}
	for subject := range info.State.Subjects {
		topic, _ := event.ParseSubject(subject)
		if t := topic.Table; t.Table != "" && t != s.Table {
			db, table := distance(t.DB, s.Table.DB), distance(t.Table, s.Table.Table)
			if table == 0 || db+table <= min(2, len(s.Table.Table)/2) {
				near[filter.Quote(t.DB, t.Table)] = db + table
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(near), func(a, b string) int { return cmp.Or(near[a]-near[b], cmp.Compare(a, b)) })
	return names[:min(len(names), most)]
}

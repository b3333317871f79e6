// Package history finds what a stream holds of one row, and how far each consumer has got with it.
//
// [Find] reads the table's subjects once. A [Tracker] picks out the row's messages, and follows it on to its later keys.
// If the row came from an earlier key, further passes trace it back, and a last one reads its whole history.
//
// Invariants:
//   - It needs only the permissions of a consumer. What it cannot see, it says in a note.
//   - Memory does not grow with the stream. One large event at a time is held whole.
//   - It says of a consumer no more than NATS shows.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	// DefaultLimit is how many changes a history has at most, unless the query says otherwise.
	DefaultLimit = 1000
	// mostTraces bounds the passes that look for earlier keys.
	mostTraces    = 16
	progressEvery = 100 * time.Millisecond
)

// Query names a row.
type Query struct {
	Env   string
	Table event.Table
	// Key holds the key's values in its order, or column=value for each. In a table without a key, it can name any columns.
	Key []string
	// HashKey is shape.hash_key. With it, the values of hashed columns can be given in clear.
	HashKey []byte
	// Since and Until are as in [feed.Range], and may be zero.
	Since, Until time.Time
	// Limit is how many of the latest changes to return. Zero means DefaultLimit.
	Limit int
	// Replica may be nil. Its failures only make the answer say less.
	Replica Replica
}

// Replica is what a running binlogd knows, and the stream does not.
type Replica interface {
	Status(ctx context.Context) (api.Status, error)
	Definition(ctx context.Context, db, table string) (api.Definition, error)
}

// search is one call of Find.
type search struct {
	Query
	js       jetstream.JetStream
	stream   jetstream.Stream
	progress func(api.SearchProgress)

	// within is what each pass reads. statements counts the messages in it that can announce another key.
	within     feed.Range
	statements uint64
	// hasEvents is false if the stream has no message of the table's rows, at any time.
	hasEvents  bool
	keyColumns func(context.Context) []string

	passes        int
	read, expired uint64
	// searched counts the messages of the last whole pass that were not too late.
	searched uint64
	untraced bool
}

// Find returns a row's history. It calls progress, which may be nil, about ten times a second, on the caller's goroutine.
// The error is a [KeyError] if the values do not fit the table's key.
func Find(ctx context.Context, js jetstream.JetStream, q Query, progress func(api.SearchProgress)) (api.RowHistory, error) {
	if len(q.Key) == 0 {
		return api.RowHistory{}, KeyError("give the values of the row's key")
	}
	stream, err := js.Stream(ctx, event.StreamName(q.Env))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = fmt.Errorf("%w; check env and nats.url, and that a replica has run", err)
	}
	if err != nil {
		return api.RowHistory{}, fmt.Errorf("look up the stream %s: %w", event.StreamName(q.Env), err)
	}
	s := &search{Query: q, js: js, stream: stream, progress: progress}
	s.keyColumns = s.definedKey()
	if err := s.plan(ctx); err != nil {
		return api.RowHistory{}, fmt.Errorf("look up the subjects of %s: %w", event.StreamName(q.Env), err)
	}
	t, changes, err := s.run(ctx)
	if err != nil {
		return api.RowHistory{}, err
	}

	if _, err := stream.Info(ctx); err != nil { // it may have lost messages meanwhile
		return api.RowHistory{}, fmt.Errorf("look up the stream %s: %w", event.StreamName(q.Env), err)
	}
	// These come last, so that they are as new as can be. One that NATS does not permit takes its time to fail.
	var e evidence
	var lookups sync.WaitGroup
	lookups.Go(func() { e.durables, e.durablesErr = s.durables(ctx) })
	lookups.Go(func() { e.record, e.recordErr = s.lastRecord(ctx) })
	lookups.Go(func() { e.status, e.statusErr = s.status(ctx) })
	lookups.Go(func() { e.near = s.nearNames(ctx) })
	lookups.Wait()
	return s.report(t, changes, e), ctx.Err()
}

// Subjects returns the filters of a table's events, notices and backfills.
func Subjects(env string, t event.Table) []string {
	return []string{
		event.Subject(env, t.DB, t.Table, ">"), event.NoticeSubject(env, t.DB, t.Table), event.BackfillSubject(env, "*", t.DB, t.Table),
	}
}

// plan leaves out the filters that match nothing, since NATS reads faster with fewer.
func (s *search) plan(ctx context.Context) error {
	s.within = feed.Range{Since: s.Since, Until: s.Until}
	for _, filter := range Subjects(s.Env, s.Table) {
		info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err != nil {
			return err
		}
		if len(info.State.Subjects) > 0 {
			s.within.Subjects = append(s.within.Subjects, filter)
		}
		for subject, n := range info.State.Subjects {
			if isRowSubject(subject) {
				s.hasEvents = true
			} else if announcesKey(subject) {
				s.statements += n
			}
		}
	}
	return nil
}

func announcesKey(subject string) bool {
	return strings.HasSuffix(strings.TrimRight(subject, ".0123456789"), "."+event.DDL) && strings.HasPrefix(subject, "binlog.")
}

func (s *search) tracker(entrances []mark) *Tracker {
	t := NewTracker(s.js, s.Key, s.HashKey)
	t.keyColumns, t.entrances = s.keyColumns, entrances
	return t
}

func (s *search) run(ctx context.Context) (*Tracker, *changes, error) {
	t := s.tracker(nil)
	if len(s.within.Subjects) == 0 {
		return t, newChanges(s.Limit), nil
	}
	found, origins, err := s.collect(ctx, t)
	if err != nil || len(origins) == 0 {
		return t, found, err
	}
	var entrances []mark
	for traces := 0; len(origins) > 0; traces++ {
		entrances = append(entrances, origins...)
		if traces == mostTraces {
			s.untraced = true
			break
		}
		var firsts []mark
		firsts, origins, err = s.trace(ctx, origins)
		if err != nil {
			return nil, nil, err
		}
		entrances = append(entrances, firsts...)
	}
	t = s.tracker(entrances)
	found, _, err = s.collect(ctx, t)
	return t, found, err
}

// collect makes a pass for the history. It also returns the keys that rows had before they were first seen.
func (s *search) collect(ctx context.Context, t *Tracker) (found *changes, origins []mark, err error) {
	found = newChanges(s.Limit)
	statements := s.statements
	s.searched = 0
	r, err := s.pass(ctx, s.within, func(m feed.Message) error {
		s.searched++
		for _, hit := range t.Take(ctx, m) {
			found.add(hit)
			switch r := hit.row; {
			case r == nil || r.origin == nil || r.first.sequence != hit.Sequence:
			case len(origins) == mostRows:
				s.untraced = true
			default:
				origins = append(origins, *r.origin)
			}
		}
		if t.key != nil {
			return nil
		}
		if announcesKey(m.Subject) && statements > 0 {
			statements--
		}
		if statements > 0 {
			return nil // the table may yet get a key that fits
		}
		return t.Misfit()
	})
	if err != nil {
		return nil, nil, err
	}
	if t.key == nil && t.misfit != nil {
		return nil, nil, t.misfit
	}
	// Later passes read the same messages, so any that they lack have expired.
	s.read = max(s.read, r.Read)
	s.expired = max(s.expired+s.read-r.Read, r.Expired)
	s.within.To = r.To
	return found, origins, nil
}

// trace finds where the rows that had some keys were first seen, and the keys that they had before that.
func (s *search) trace(ctx context.Context, wanted []mark) (firsts, origins []mark, err error) {
	slices.SortFunc(wanted, func(a, b mark) int { return cmp.Compare(a.sequence, b.sequence) })
	t := s.tracker(wanted)
	t.only = true
	within := s.within
	within.To = wanted[len(wanted)-1].sequence
	_, err = s.pass(ctx, within, func(m feed.Message) error {
		for ; len(wanted) > 0 && wanted[0].sequence <= m.Sequence; wanted = wanted[1:] {
			if r := t.followed(wanted[0].key); r != nil {
				firsts = append(firsts, r.first)
				if r.origin != nil {
					origins = append(origins, *r.origin)
				}
			}
		}
		t.Take(ctx, m)
		return nil
	})
	return firsts, origins, err
}

// pass reads a range, and returns the closed reader for its counts.
func (s *search) pass(ctx context.Context, within feed.Range, take func(feed.Message) error) (*feed.Reader, error) {
	s.passes++
	var reported time.Time
	return s.each(ctx, within, func(r *feed.Reader, m feed.Message) error {
		if s.progress != nil && time.Since(reported) >= progressEvery {
			reported = time.Now()
			s.progress(api.SearchProgress{Pass: s.passes, Read: r.Read, Total: max(r.Total, r.Read)})
		}
		return take(m)
	})
}

func (s *search) each(ctx context.Context, within feed.Range, take func(*feed.Reader, feed.Message) error) (*feed.Reader, error) {
	r, err := feed.Open(ctx, s.js, s.stream, within)
	if err != nil {
		return nil, err
	}
	defer r.Close(ctx)
	for {
		m, err := r.Next(ctx)
		if errors.Is(err, io.EOF) {
			return r, nil
		}
		if err == nil {
			err = take(r, m)
		}
		if err != nil {
			return nil, err
		}
	}
}

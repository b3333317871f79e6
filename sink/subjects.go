package sink

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
)

// Lacking returns those of some subjects that the stream does not store.
func (l *Log) Lacking(subjects []string) []string {
	return slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool { return streamspec.Captures(l.info.Config, subject) })
}

// AddSubjects makes the stream store further subjects, if NATS allows that. See Lacking for whether it has.
func (l *Log) AddSubjects(ctx context.Context, subjects []string) error {
	all, _ := json.Marshal(slices.Concat(l.info.Config.Subjects, subjects)) // strings always encode
	return explain(l.enable(ctx, map[string]json.RawMessage{"subjects": all}))
}

// Tables lists the tables that have events in the stream, of one database or of all if db is empty. It may be called from any goroutine.
func (l *Log) Tables(ctx context.Context, db string) ([]event.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	stream, err := l.js.Stream(ctx, l.name())
	if err != nil {
		return nil, explain(err)
	}
	subjects := event.Subjects(l.cfg.Env)
	if db != "" {
		subjects = strings.TrimSuffix(event.Subject(l.cfg.Env, db, "", ""), "%.") + ">"
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subjects))
	if err != nil {
		return nil, explain(err)
	}
	tables := map[event.Table]bool{}
	for subject := range info.State.Subjects {
		if topic, ok := event.ParseSubject(subject); ok && topic.Table.Table != "" {
			tables[topic.Table] = true
		}
	}
	return slices.Collect(maps.Keys(tables)), nil
}

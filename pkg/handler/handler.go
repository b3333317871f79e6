// Package handler calls typed functions for the changes in a binlogd stream.
//
// [Run] reads through a durable JetStream consumer, one event at a time, and
// acknowledges each after its function has succeeded. Any number of instances
// may share the consumer: a later event waits for an earlier one in all of them.
//
// An event is handled at least once. To apply it exactly once, store
// [Event.Stream] and [Event.Sequence] in the transaction that applies it.
//
// Invariants:
//   - At most one event is pending on the durable, so the server itself keeps the order among instances.
//   - An instance acknowledges an event only while it still holds the delivery.
//   - An event that only another running instance has a function for is left to that instance.
package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
)

// Config describes a consumer. Only Env and Name are required.
type Config struct {
	// Env is binlogd's setting of that name.
	Env string
	// Name names the durable consumer, which remembers what has been handled.
	// The instances of a service share one, and no other service may use it.
	Name string
	// Partitions limits the consumer to these, if binlogd has nats.partitions.
	// Each set of partitions needs a Name of its own.
	Partitions []int

	// Since is where the durable begins, if it has to be created. By default
	// that is the oldest stored event.
	Since time.Time
	// AckWait is how long a dead instance holds up the others: 10 s by default,
	// and at least 1 s. A function may run for longer. An existing durable keeps its own.
	AckWait time.Duration

	// MaxAttempts is how often an instance tries an event before it gives up.
	// By default it never does, and later events wait.
	MaxAttempts int
	// OnGiveUp gets the event that used up MaxAttempts, and the last error. If it
	// returns nil, the event is skipped. If it fails or is not set, Run returns
	// the error, and the event stays next for the instances that have a function for it.
	OnGiveUp func(ctx context.Context, e Event, err error) error

	// Location is the zone of a DATETIME or DATE in a time.Time field. The default is UTC.
	Location *time.Location
	// Logger is told of failures and waits. The default is slog.Default().
	Logger *slog.Logger
}

// Event is a change and its place in the stream. Its rows are present however large
// they are, unless OnGiveUp gets it because they could not be read.
type Event struct {
	event.Event
	// Stream identifies the stream, in at most 128 ASCII characters. It changes
	// when the stream is deleted and made anew, which restarts the sequences.
	Stream string
	// Sequence grows, with gaps, from one event of a Stream to the next.
	Sequence uint64
	// Partition is zero if binlogd has no nats.partitions. Each partition gets a copy of a
	// truncate, which concerns only its rows: store this with a row, and delete by it.
	Partition int
}

// Run handles events until ctx ends, and then returns nil. A function that is
// running at that time has up to AckWait to finish before its own context ends. That
// context also ends when the event may have passed to another instance.
//
// Each event goes to the first of the tables that matches it and has a function
// for it. An error or a panic is retried, after pauses that grow to 10 s.
//
// Run waits for NATS, and for a stream that does not exist. It fails only when a
// person must act: on wrong arguments, a durable that would break the order, a
// stream in Debezium's format, a closed connection, or as Config.OnGiveUp says.
func Run(ctx context.Context, js jetstream.JetStream, cfg Config, tables ...AnyTable) error {
	if err := cfg.check(); err != nil {
		return err
	}
	cfg.AckWait = cmp.Or(cfg.AckWait, 10*time.Second)
	cfg.Location = cmp.Or(cfg.Location, time.UTC)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default()).With("env", cfg.Env, "consumer", cfg.Name)
	cfg.Partitions = slices.Compact(slices.Sorted(slices.Values(cfg.Partitions)))

	in := &instance{cfg: cfg, durable: durable{js: js, cfg: cfg}}
	for _, table := range tables {
		routes, err := table.routes(cfg.Location)
		if err != nil {
			return err
		}
		for _, r := range routes {
			in.routes = append(in.routes, r)
			in.durable.own = append(in.durable.own, r.claim)
		}
	}
	if len(in.routes) == 0 {
		return errors.New("handler.Run needs at least one Table")
	}
	return in.run(ctx)
}

func (c Config) check() error {
	switch {
	case !isName(c.Env):
		return fmt.Errorf("handler.Config.Env is %q; it takes ASCII letters, digits, - and _", c.Env)
	case !isName(c.Name):
		return fmt.Errorf("handler.Config.Name is %q; it takes ASCII letters, digits, - and _", c.Name)
	case c.AckWait != 0 && c.AckWait < time.Second:
		return errors.New("handler.Config.AckWait must be at least 1 s")
	case c.MaxAttempts < 0 || c.OnGiveUp != nil && c.MaxAttempts == 0:
		return errors.New("handler.Config.MaxAttempts must be positive to give up on an event")
	case len(c.Partitions) > 0 && slices.Min(c.Partitions) < 0:
		return errors.New("handler.Config.Partitions are numbered from 0")
	}
	return nil
}

func isName(text string) bool {
	return text != "" && !slices.ContainsFunc([]byte(text), func(c byte) bool {
		return c != '-' && c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
}

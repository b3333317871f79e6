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
	// that is the oldest stored event, or the next one if Run has only a [Copy].
	Since time.Time
	// AckWait is how long a dead instance holds up the others: 10 s by default,
	// and at least 1 s. A function may run for longer. An existing durable keeps its own.
	AckWait time.Duration

	// Concurrency is how many functions of a Table may run at once. The changes of one row stay in order. An update of a
	// key, a truncate, DDL and a large event run alone, and so does each Batch and Transaction. The default is 1.
	Concurrency int

	// MaxAttempts is how often an instance tries an event before it gives up.
	// By default it never does, and later events wait.
	MaxAttempts int
	// OnGiveUp gets the event that used up MaxAttempts, and the last error. If it
	// returns nil, the event is skipped. If it fails or is not set, Run returns
	// the error, and the event stays next for the instances that have a function for it.
	OnGiveUp func(ctx context.Context, e Event, err error) error

	// OnGap is told when events may have left the stream unread. If it returns nil, the loss is accepted and Run goes on.
	// If it fails or is not set, Run returns the Gap, and so will every instance until one accepts it. Several instances
	// can be told of the same gap. A [Copy] mends itself, so a Run with nothing else needs no OnGap.
	OnGap func(ctx context.Context, gap Gap) error
	// OnResult is told of each attempt at each event, for the program's own metrics. It must be quick, and with Concurrency
	// it is called from several goroutines.
	OnResult func(e Event, r Result)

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
	// Missing names the row's fields for which the event has no column. They are zero, as for NULL. The row is the new
	// one, or for a delete the old one.
	Missing []string

	clock string
	body  []byte // of a notice or a backfill
	rows  *rowReader
}

// Mark returns a text that sorts after those of the earlier changes to the same table. Unlike Sequence it follows the
// source's history, so a change that is published again has no greater mark than before. It is empty for a snapshot's row.
func (e Event) Mark() string { return event.Mark(e.ID, e.Time, e.clock) }

// Result is the outcome of one attempt at an event.
type Result struct {
	// Err is nil if the event was handled.
	Err error
	// Attempt counts from 1.
	Attempt int
	// Duration is that of the call, which the events of a batch or a transaction share.
	Duration time.Duration
	// Lag is the time from the commit at the source to the end of the call.
	Lag time.Duration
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
// stream in Debezium's format, a closed connection, a [Gap], or as Config.OnGiveUp says.
func Run(ctx context.Context, js jetstream.JetStream, cfg Config, tables ...AnyTable) error {
	if err := cfg.check(); err != nil {
		return err
	}
	cfg = cfg.withDefaults()
	router, err := newRouter(cfg, tables)
	if err != nil {
		return err
	}
	d := &durable{js: js, cfg: cfg, own: router.claims(), beginsAtEnd: router.onlyCopies}
	in := &instance{cfg: cfg, router: router, durable: d, gaps: gapWatch{durable: d}}
	in.keeper = newKeeper(in)
	return in.run(ctx)
}

func (c Config) withDefaults() Config {
	c.AckWait = cmp.Or(c.AckWait, 10*time.Second)
	c.Location = cmp.Or(c.Location, time.UTC)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("env", c.Env, "consumer", c.Name)
	c.Partitions = slices.Compact(slices.Sorted(slices.Values(c.Partitions)))
	return c
}

// maxConcurrency bounds the goroutines, and the events that they hold.
const maxConcurrency = 4096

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
	case c.Concurrency < 0 || c.Concurrency > maxConcurrency:
		return fmt.Errorf("handler.Config.Concurrency must be from 1 to %d", maxConcurrency)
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

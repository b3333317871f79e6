package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/pkg/event"
)

// A tail prints an environment's events.
type tail struct {
	Program
	js      jetstream.JetStream
	env     string
	tables  *filter.Filter // nil for all, the system schemas too
	all     bool           // from the start of the stream
	count   uint64         // zero for no limit
	asJSON  bool
	printed uint64
}

func (p Program) tailCommand() *cobra.Command {
	const parts = config.PartEnv | config.PartNATS
	cmd := &cobra.Command{
		Use:     "tail [DB.TABLE]",
		Short:   "Print events as they are stored",
		Example: "  binlogd tail --env dev --nats-url nats://127.0.0.1:4222 'shop.*'",
		Args:    atMost(1),
	}
	t := &tail{Program: p}
	config.AddFlags(cmd.Flags(), parts)
	cmd.Flags().BoolVar(&t.all, "all", false, "begin with the oldest stored event")
	cmd.Flags().Uint64Var(&t.count, "count", 0, "stop after this `number` of events")
	cmd.Flags().BoolVar(&t.asJSON, "json", false, "print each event as a line of JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := p.load(cmd, config.Input{Parts: parts})
		if err != nil {
			return err
		}
		if len(args) > 0 {
			tables, err := config.ParsePattern(args[0])
			if err != nil {
				return usagef("the argument %w", err)
			}
			t.tables = &tables
		}
		conn, err := dial.NATS(cfg.NATS, "binlogd tail", nats.NoCallbacksAfterClientClose(),
			dial.OnDenied(func(err error) { p.say("%v", err) }),
			nats.DisconnectErrHandler(func(*nats.Conn, error) { p.say("lost NATS; reconnecting") }))
		if err != nil {
			return err
		}
		defer conn.Close()
		if t.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(cfg.NATS.Timeout)); err != nil {
			return err
		}
		t.env = cfg.Env
		if err := t.run(cmd.Context()); cmd.Context().Err() == nil {
			return err
		}
		return nil // a signal is the usual way to end
	}
	return cmd
}

func (t *tail) run(ctx context.Context) error {
	for {
		stream, err := t.awaitStream(ctx)
		if err != nil {
			return fmt.Errorf("look up the stream %s: %w", event.StreamName(t.env), err)
		}
		if err := t.follow(ctx, stream); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		t.say("the stream %s was deleted", event.StreamName(t.env))
		t.all = true
	}
}

func (t *tail) awaitStream(ctx context.Context) (jetstream.Stream, error) {
	for first := true; ; first = false {
		stream, err := t.js.Stream(ctx, event.StreamName(t.env))
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return stream, err
		}
		if first {
			t.say("waiting for a replica of %s to create the stream %s", t.env, event.StreamName(t.env))
			t.all = true // whatever it holds by then is new
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// follow prints until the count is reached, or the stream is no more.
func (t *tail) follow(ctx context.Context, stream jetstream.Stream) error {
	info := *stream.CachedInfo()
	// A fixed sequence, unlike "new", still means the same after a reconnect.
	start := info.State.LastSeq + 1
	if t.all {
		start = 1
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{event.Subjects(t.env)},
		DeliverPolicy:  jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:    start,
	})
	if err != nil {
		return fmt.Errorf("read the stream %s: %w", info.Config.Name, err)
	}
	messages, err := consumer.Messages()
	if err != nil {
		return fmt.Errorf("read the stream %s: %w", info.Config.Name, err)
	}
	defer messages.Stop()
	t.say("following %s", info.Config.Name)

	for t.count == 0 || t.printed < t.count {
		idle, cancel := context.WithTimeout(ctx, time.Second)
		msg, err := messages.Next(jetstream.NextContext(idle))
		cancel()
		switch {
		case err == nil:
			err = t.print(ctx, msg)
		case errors.Is(err, context.DeadlineExceeded):
			err = t.checkStream(ctx, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkStream notices a stream that was deleted or made anew, in which the
// consumer would wait for a sequence that belongs to the old one.
func (t *tail) checkStream(ctx context.Context, was jetstream.StreamInfo) error {
	stream, err := t.js.Stream(ctx, was.Config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !stream.CachedInfo().Created.Equal(was.Created) {
		return jetstream.ErrStreamNotFound
	}
	return nil // the consumer outlasts any other fault
}

// selects goes by the subject, which is cheap and the same in every format.
func (t *tail) selects(subject string) bool {
	if t.tables == nil {
		return true
	}
	tokens := strings.Split(subject, ".")
	if len(tokens) != 5 {
		return false
	}
	// Only the lone % of a database-level event fails to decode, and yields "".
	db, _ := url.PathUnescape(tokens[2])
	table, _ := url.PathUnescape(tokens[3])
	return t.tables.Match(db, table)
}

func (t *tail) print(ctx context.Context, msg jetstream.Msg) error {
	if !t.selects(msg.Subject()) {
		return nil
	}
	body := msg.Data()
	var e event.Event
	if err := json.Unmarshal(body, &e); err != nil {
		t.say("a message on %s is not an event: %v", msg.Subject(), err)
		return nil
	}
	if e.Object != nil {
		if whole, err := t.fetch(ctx, *e.Object, &e); err != nil {
			t.say("cannot read the rows of event %s from the object store %s: %v", e.ID, e.Object.Bucket, err)
		} else {
			body = whole
		}
	}
	t.printed++
	if t.asJSON {
		return printJSON(t.Stdout, json.RawMessage(body))
	}
	_, err := fmt.Fprintln(t.Stdout, formatEvent(e))
	return err
}

// fetch reads an event that was too large for a message into e, and returns its JSON.
func (t *tail) fetch(ctx context.Context, o event.Object, e *event.Event) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	bucket, err := t.js.ObjectStore(ctx, o.Bucket)
	if err != nil {
		return nil, err
	}
	whole, err := bucket.GetBytes(ctx, o.Name)
	if err != nil {
		return nil, err
	}
	var stored event.Event
	if err := json.Unmarshal(whole, &stored); err != nil {
		return nil, err
	}
	*e = stored
	return whole, nil
}

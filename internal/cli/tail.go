package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// A tail prints an environment's events.
type tail struct {
	Program
	js      jetstream.JetStream
	env     string
	tables  *filter.Filter // nil for all, the system schemas too
	ops     []string       // empty for all
	all     bool           // from the start of the stream
	since   time.Time      // or from this time, unless it is zero
	count   uint64         // zero for no limit
	asJSON  bool
	notices bool // and backfills
	palette palette
	printed uint64
}

func (p Program) tailCommand() *cobra.Command {
	const parts = config.PartEnv | config.PartNATS
	cmd := &cobra.Command{
		Use:     "tail [DB.TABLE]",
		Short:   "Print events as they are stored",
		Example: "  binlogd tail --env dev --nats-url nats://127.0.0.1:4222 'shop.*'",
		Long:    "Print events as they are stored.\n\n" + timeForms,
		Args:    atMost(1),
	}
	t := &tail{Program: p, palette: palette(terminalWidth(p.Stdout) > 0 && !p.noColour())}
	config.AddFlags(cmd.Flags(), parts)
	cmd.Flags().BoolVar(&t.all, "all", false, "begin with the oldest stored event")
	cmd.Flags().String("since", "", "begin with the events stored since this `time`, or this long ago, such as 10m")
	cmd.Flags().StringSliceVar(&t.ops, "op", nil, "print only these `operations`, such as update,delete")
	cmd.Flags().Uint64Var(&t.count, "count", 0, "stop after this `number` of events")
	cmd.Flags().BoolVar(&t.notices, "notices", false, "print notices and backfills too")
	cmd.Flags().BoolVar(&t.asJSON, "json", false, "print each event as a line of JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := p.load(cmd, config.Input{Parts: parts})
		if err != nil {
			return err
		}
		if err := t.parseSelection(args, cmd.Flags().Lookup("since"), time.Now()); err != nil {
			return err
		}
		conn, err := dial.NATS(cfg.NATS, "binlogd tail", nats.NoCallbacksAfterClientClose(),
			dial.OnDenied(func(err error) { p.say("%v", err) }),
			nats.DisconnectErrHandler(func(*nats.Conn, error) { p.say("lost NATS; reconnecting") }))
		if err != nil {
			return err
		}
		defer conn.Close()
		t.js, err = streamspec.JetStream(conn, cfg.NATS.Domain, jetstream.WithDefaultTimeout(cfg.NATS.Timeout))
		if err != nil {
			return err
		}
		t.env = cfg.Env
		err = t.run(cmd.Context())
		if cmd.Context().Err() != nil {
			return nil // a signal is the usual way to end
		}
		return err
	}
	return cmd
}

// noColour follows no-color.org, by which an empty NO_COLOR does not count.
func (p Program) noColour() bool {
	return slices.ContainsFunc(p.Environ, func(v string) bool { return v != "NO_COLOR=" && strings.HasPrefix(v, "NO_COLOR=") })
}

// parseSelection reads the arguments that say which events to print.
func (t *tail) parseSelection(args []string, since *pflag.Flag, now time.Time) error {
	if len(args) > 0 {
		tables, err := config.ParsePattern(args[0])
		if err != nil {
			return usagef("the argument %w", err)
		}
		t.tables = &tables
	}
	known := config.Operations()
	for i, op := range t.ops {
		t.ops[i] = strings.ToLower(strings.TrimSpace(op))
		if !slices.Contains(known, t.ops[i]) {
			return usagef("--op takes %s", strings.Join(known, ", "))
		}
	}
	if !since.Changed {
		return nil
	}
	var ok bool
	t.since, ok = parseTime(since.Value.String(), now)
	if !ok {
		t.since, ok = parseTime(since.Value.String()+" ago", now)
	}
	switch {
	case t.all:
		return usagef("give --all or --since, not both")
	case !ok:
		return usagef("--since takes a duration such as 10m, or a time such as 22:00 or 2026-12-25T22:00:00Z")
	case t.since.After(now):
		return usagef("--since is in the future")
	}
	return nil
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
		if !wait.For(ctx, 200*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// follow prints events until the count is reached or the stream is deleted.
func (t *tail) follow(ctx context.Context, stream jetstream.Stream) error {
	info := *stream.CachedInfo()
	// A fixed sequence, unlike "new", still means the same after a reconnect.
	from := jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{event.Subjects(t.env)},
		DeliverPolicy:  jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:    info.State.LastSeq + 1,
	}
	if t.notices {
		from.FilterSubjects = append(from.FilterSubjects, streamspec.NoticeSubjects(t.env)...)
	}
	if t.all {
		from.OptStartSeq = 1
	} else if !t.since.IsZero() {
		from.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		from.OptStartSeq = 0
		from.OptStartTime = &t.since
	}
	consumer, err := stream.OrderedConsumer(ctx, from)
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

// selects reports whether an event is to be printed. It looks only at the subject, which is the same in every format.
func (t *tail) selects(subject string) bool {
	topic, _ := event.ParseAnySubject(subject)
	if t.tables != nil && !t.tables.Match(topic.Table.DB, topic.Table.Table) {
		return false
	}
	return len(t.ops) == 0 || slices.Contains(t.ops, topic.Op) || isNotice(topic.Op)
}

func (t *tail) print(ctx context.Context, msg jetstream.Msg) error {
	if !t.selects(msg.Subject()) {
		return nil
	}
	body := msg.Data()
	e, err := parseEvent(msg.Subject(), body)
	if err != nil {
		t.say("a message on %s is not an event: %v", msg.Subject(), err)
		return nil
	}
	if e.Object != nil {
		if whole, stored, err := t.fetch(ctx, msg.Subject(), *e.Object); err != nil {
			id := cmp.Or(e.ID, msg.Headers().Get(event.HeaderID))
			t.say("cannot read the rows of event %s from the object store %s: %v", id, e.Object.Bucket, err)
		} else {
			body, e = whole, stored
		}
	}
	t.printed++
	if t.asJSON {
		return printJSON(t.Stdout, json.RawMessage(body))
	}
	line := formatEvent(e, t.palette)
	if isNotice(e.Op) && e.Object == nil {
		line += "  " + noticeDetail(e.Op, body)
	}
	_, err = fmt.Fprintln(t.Stdout, line)
	return err
}

// fetch reads an event that was too large for a message.
func (t *tail) fetch(ctx context.Context, subject string, o event.Object) ([]byte, event.Event, error) {
	body, err := object.Fetch(ctx, t.js, o)
	if err != nil {
		return nil, event.Event{}, err
	}
	e, err := parseEvent(subject, body)
	return body, e, err
}

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/history"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// A tail prints an environment's events.
type tail struct {
	Program
	js       jetstream.JetStream
	env      string
	tables   *filter.Filter // nil for all, the system schemas too
	table    event.Table    // set with key
	key      []string       // empty for all rows
	ops      []string       // empty for all
	all      bool           // from the start of the stream
	since    time.Time      // or from this time, unless it is zero
	until    time.Time      // zero for no end
	noFollow bool
	count    uint64 // zero for no limit
	notices  bool   // and backfills

	asJSON, envelope bool
	colours          palette

	tracker *history.Tracker // nil without a key
	said    map[string]bool  // the codes of the tracker's notes
	printed uint64
}

// envelope is a line of --envelope.
type envelope struct {
	Sequence uint64          `json:"sequence"`
	Subject  string          `json:"subject"`
	Stored   time.Time       `json:"stored"`
	Body     json.RawMessage `json:"body"`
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
	t := &tail{Program: p, colours: p.palette(), said: map[string]bool{}}
	config.AddFlags(cmd.Flags(), parts|config.PartHashKey)
	cmd.Flags().BoolVar(&t.all, "all", false, "begin with the oldest stored event")
	cmd.Flags().String("since", "", "begin with the events stored since this `time`, or this long ago, such as 10m")
	cmd.Flags().String("until", "", "stop after the events committed until this `time`, or this long ago")
	cmd.Flags().BoolVar(&t.noFollow, "no-follow", false, "print what is stored now, and stop")
	cmd.Flags().StringArrayVar(&t.key, "key", nil, "print only the row with this `value` or column=value; repeat it for a composite key")
	cmd.Flags().StringSliceVar(&t.ops, "op", nil, "print only these `operations`, such as update,delete")
	cmd.Flags().Uint64Var(&t.count, "count", 0, "stop after this `number` of events")
	cmd.Flags().BoolVar(&t.notices, "notices", false, "print notices and backfills too")
	cmd.Flags().BoolVar(&t.asJSON, "json", false, "print each event as a line of JSON")
	cmd.Flags().BoolVar(&t.envelope, "envelope", false, "print JSON that has each event's sequence, subject, time of storing and body")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := p.load(cmd, config.Input{Parts: parts})
		if err != nil {
			return err
		}
		if err := t.parseSelection(args); err != nil {
			return err
		}
		if err := t.parseTimes(cmd, time.Now()); err != nil {
			return err
		}
		t.js, err = p.dialStream(cmd, cfg.NATS)
		if err != nil {
			return err
		}
		defer t.js.Conn().Close()
		t.env = cfg.Env
		if len(t.key) > 0 {
			t.tracker = history.NewTracker(t.js, t.key, p.hashKey(cmd))
		}
		err = t.run(cmd.Context())
		if cmd.Context().Err() != nil {
			return nil // a signal is the usual way to end
		}
		return err
	}
	return cmd
}

// parseSelection reads the arguments that say which events to print.
func (t *tail) parseSelection(args []string) (err error) {
	switch {
	case len(t.key) > 0 && len(args) == 0:
		return usagef("--key needs a table, as in: binlogd tail shop.orders --key 7")
	case len(t.key) > 0:
		t.table, err = parseOneTable(args[0])
		if err != nil {
			return err
		}
	case len(args) > 0:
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
	return nil
}

func (t *tail) parseTimes(cmd *cobra.Command, now time.Time) (err error) {
	if t.all && cmd.Flags().Changed("since") {
		return usagef("give --all or --since, not both")
	}
	t.since, t.until, err = parseWindow(cmd.Flags(), now)
	t.noFollow = t.noFollow || !t.until.IsZero() && t.until.Before(now)
	// To begin now and end now would print nothing.
	t.all = t.all || t.noFollow && t.since.IsZero()
	return err
}

func (t *tail) run(ctx context.Context) error {
	for {
		stream, err := t.awaitStream(ctx)
		if err != nil {
			return fmt.Errorf("look up the stream %s: %w", event.StreamName(t.env), err)
		}
		if err := t.read(ctx, stream); t.noFollow || !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		t.say("the stream %s was deleted", event.StreamName(t.env))
		t.all = true
	}
}

func (t *tail) awaitStream(ctx context.Context) (jetstream.Stream, error) {
	for first := true; ; first = false {
		stream, err := t.js.Stream(ctx, event.StreamName(t.env))
		if t.noFollow || !errors.Is(err, jetstream.ErrStreamNotFound) {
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

func (t *tail) rangeIn(info *jetstream.StreamInfo) feed.Range {
	r := feed.Range{Subjects: []string{event.Subjects(t.env)}, Since: t.since, Until: t.until, Follow: !t.noFollow}
	if t.tracker != nil {
		r.Subjects = history.Subjects(t.env, t.table) // a cascade can change the key, even if it is not printed
	} else if t.notices {
		r.Subjects = append(r.Subjects, streamspec.NoticeSubjects(t.env)...)
	}
	if t.all {
		r.From = 1
	} else if t.since.IsZero() {
		r.From = info.State.LastSeq + 1 // unlike "new", it still means the same after a reconnect
	}
	return r
}

// read prints events until the count or the end is reached, or the stream is deleted.
func (t *tail) read(ctx context.Context, stream jetstream.Stream) error {
	reader, err := feed.Open(ctx, t.js, stream, t.rangeIn(stream.CachedInfo()))
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	if !t.noFollow {
		t.say("following %s", event.StreamName(t.env))
	}
	for t.count == 0 || t.printed < t.count {
		m, err := reader.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && t.tracker != nil {
			err = t.takeRow(ctx, m)
		} else if err == nil {
			err = t.take(ctx, m)
		}
		if err != nil {
			return err
		}
	}
	if reader.Expired > 0 {
		t.say("at least %d messages left the stream before they were read", reader.Expired)
	}
	return nil
}

// selects reports whether a message is to be printed. It looks only at the subject, which is the same in every format.
func (t *tail) selects(subject string) bool {
	topic, _ := event.ParseAnySubject(subject)
	if t.tables != nil && !t.tables.Match(topic.Table.DB, topic.Table.Table) {
		return false
	}
	if topic.Op == event.NoticeOp || topic.Op == event.BackfillOp {
		return t.notices
	}
	return len(t.ops) == 0 || slices.Contains(t.ops, topic.Op)
}

func (t *tail) take(ctx context.Context, m feed.Message) error {
	if !t.selects(m.Subject) {
		return nil
	}
	e, err := feed.Parse(m)
	if err != nil {
		t.say("a message on %s is not an event: %v", m.Subject, err)
		return nil
	}
	e, err = e.Whole(ctx, t.js)
	if err != nil {
		t.say("cannot read the rows of event %s from the object store %s: %v", e.Event.ID, e.Event.Object.Bucket, err)
	}
	return t.print(e)
}

func (t *tail) takeRow(ctx context.Context, m feed.Message) error {
	hits := t.tracker.Take(ctx, m)
	if err := t.tracker.Misfit(); err != nil {
		return usageError{err}
	}
	t.sayOnce(t.tracker.Notes())
	if len(hits) == 0 || !t.selects(m.Subject) {
		return nil
	}
	e := hits[0].Entry
	if e.Backfill != nil {
		e.Event.After = hits[0].Change().After
	}
	return t.print(e)
}

func (t *tail) sayOnce(notes []api.Remark) {
	for _, note := range notes {
		if !t.said[note.Code] {
			t.said[note.Code] = true
			t.say("%s", note.Text)
		}
	}
}

func (t *tail) print(e feed.Entry) error {
	t.printed++
	switch {
	case t.envelope:
		return printJSON(t.Stdout, envelope{Sequence: e.Sequence, Subject: e.Subject, Stored: e.Stored.UTC(), Body: e.Body})
	case t.asJSON:
		return printJSON(t.Stdout, json.RawMessage(e.Body))
	}
	_, err := fmt.Fprintln(t.Stdout, formatEntry(e, t.colours))
	return err
}

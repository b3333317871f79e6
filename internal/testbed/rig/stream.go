package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
)

// Message is an event as a consumer receives it.
type Message struct {
	event.Event
	Subject  string
	HeaderID string
	// Clock is the header that goes into the event's mark.
	Clock    string
	Sequence uint64
	// Stored is when the stream took the message.
	Stored time.Time
	Data   []byte
}

// Transaction names the message's transaction. Without a GTID, that is the start of its id: "<stamp>@<file>:<offset>".
func (m Message) Transaction() string {
	start, _, _ := strings.Cut(m.ID, "/")
	return cmp.Or(m.GTID, start)
}

// Stream reads an environment's events. It keeps nothing between calls, so it
// stays right when the stream is purged or recreated.
type Stream struct {
	js  jetstream.JetStream
	env string
}

// NewStream returns a reader of env's stream, which need not exist yet.
func NewStream(t T, conn *nats.Conn, env string) *Stream {
	t.Helper()
	js, err := jetstream.New(conn)
	must(t, "use JetStream", err)
	return &Stream{js: js, env: env}
}

// with retries f on the stream until it succeeds, which rides out restarts and elections.
func (s *Stream) with(t T, what string, f func(context.Context, jetstream.Stream) error) {
	t.Helper()
	Eventually(t, what+" in "+event.StreamName(s.env), func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		stream, err := s.js.Stream(ctx, event.StreamName(s.env))
		if err != nil {
			return err
		}
		return f(ctx, stream)
	})
}

// Count returns how many events the stream holds now.
func (s *Stream) Count(t T) int {
	t.Helper()
	return s.AwaitCount(t, 0)
}

// AwaitCount waits until the stream holds at least n events, and returns how many.
func (s *Stream) AwaitCount(t T, n int) int {
	t.Helper()
	var count int
	s.with(t, fmt.Sprintf("%d events", n), func(ctx context.Context, stream jetstream.Stream) error {
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(event.Subjects(s.env)))
		if err != nil {
			return err
		}
		count = 0
		for _, messages := range info.State.Subjects {
			count += int(messages)
		}
		if count < n {
			return fmt.Errorf("it has %d", count)
		}
		return nil
	})
	return count
}

// AwaitLast waits until ok accepts the last event of one kind on a table.
func (s *Stream) AwaitLast(t T, db, table, op string, ok func(event.Event) bool) {
	t.Helper()
	subject := event.Subject(s.env, db, table, op)
	s.with(t, "an event on "+subject, func(ctx context.Context, stream jetstream.Stream) error {
		msg, err := stream.GetLastMsgForSubject(ctx, subject)
		if err != nil {
			return err
		}
		var e event.Event
		must(t, "decode the last event on "+subject, json.Unmarshal(msg.Data, &e))
		if !ok(e) {
			return fmt.Errorf("the last is %.500s", msg.Data)
		}
		return nil
	})
}

// Read waits until the stream holds at least n events, and returns all that it holds.
func (s *Stream) Read(t T, n int) []Message {
	t.Helper()
	messages := make([]Message, s.AwaitCount(t, n))
	var consumer jetstream.Consumer
	s.with(t, "a consumer", func(ctx context.Context, stream jetstream.Stream) (err error) {
		consumer, err = stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
			FilterSubjects: []string{event.Subjects(s.env)}, InactiveThreshold: 10 * time.Second,
		})
		return err
	})
	iter, err := consumer.Messages()
	must(t, "read the stream", err)
	defer iter.Stop()
	for i := range messages {
		msg, err := iter.Next(jetstream.NextMaxWait(Patience))
		if err == nil {
			messages[i], err = decodeMessage(msg)
		}
		if err != nil {
			t.Fatalf("read event %d of %d in %s: %v", i+1, len(messages), event.StreamName(s.env), err)
		}
	}
	return messages
}

func decodeMessage(msg jetstream.Msg) (Message, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return Message{}, err
	}
	m := Message{
		Subject:  msg.Subject(),
		HeaderID: msg.Headers().Get(event.HeaderID),
		Clock:    msg.Headers().Get(event.HeaderClock),
		Sequence: meta.Sequence.Stream,
		Stored:   meta.Timestamp,
		Data:     msg.Data(),
	}
	if err := json.Unmarshal(m.Data, &m.Event); err != nil {
		return m, fmt.Errorf("%w in %.500q", err, m.Data)
	}
	return m, nil
}

package rig

import (
	"context"
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/pkg/event"
)

// Cursor reads a stream's events once each, from the first on. It replaces a
// message that points into the object store with the whole event.
type Cursor struct {
	js       jetstream.JetStream
	messages jetstream.MessagesContext
	watched  []*Replica
}

// Cursor starts reading. A wait for an event fails early if one of watched halts.
func (s *Stream) Cursor(t T, watched ...*Replica) *Cursor {
	t.Helper()
	var consumer jetstream.Consumer
	s.with(t, "a consumer", func(ctx context.Context, stream jetstream.Stream) (err error) {
		consumer, err = stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{event.Subjects(s.env)}})
		return err
	})
	messages, err := consumer.Messages()
	must(t, "read the stream", err)
	t.Cleanup(messages.Stop)
	return &Cursor{js: s.js, messages: messages, watched: watched}
}

// Until returns the next events, up to and including the one that last accepts.
func (c *Cursor) Until(t T, last func(Message) bool) []Message {
	t.Helper()
	var messages []Message
	for {
		m := c.Next(t)
		messages = append(messages, m)
		if last(m) {
			return messages
		}
	}
}

// Next waits for the next event.
func (c *Cursor) Next(t T) Message {
	t.Helper()
	var msg jetstream.Msg
	Eventually(t, "another event", func() (err error) {
		msg, err = c.messages.Next(jetstream.NextMaxWait(time.Second))
		if errors.Is(err, nats.ErrTimeout) {
			for _, r := range c.watched {
				if status, err := r.TryStatus(t.Context()); err == nil && status.State == api.Halted {
					t.Fatalf("%s has halted: %s", r.Name, status.Error)
				}
			}
		}
		return err
	})
	m, err := decodeMessage(msg)
	must(t, "decode an event", err)
	if m.Object != nil {
		c.resolve(t, &m)
	}
	if !utf8.Valid(m.Data) {
		t.Fatalf("message %d is not UTF-8: %.2000q", m.Sequence, m.Data)
	}
	return m
}

// resolve replaces a pointer into the object store with the whole event.
func (c *Cursor) resolve(t T, m *Message) {
	t.Helper()
	data, err := object.Fetch(t.Context(), c.js, *m.Object)
	must(t, "fetch a large event", err)
	m.Data = data
	m.Object = nil
	must(t, "decode a large event", json.Unmarshal(m.Data, &m.Event))
}

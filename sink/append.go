package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/binlogd/binlogd/pkg/event"
)

// ErrFenced means that the stream has moved on without this writer.
var ErrFenced = errors.New("another writer has appended to the stream")

// headerCommit marks the last message of a transaction, so that a successor
// need not parse any event.
const headerCommit = "Binlogd-Commit"

// headerWitness holds what a successor needs to recognise the transaction on a server.
const headerWitness = "Binlogd-Witness"

// HeaderRoom is the most that a message's headers add to it, besides its ID.
const HeaderRoom = 240

// Message is an event or a record.
type Message struct {
	Subject string
	ID      string // empty for a record
	Commit  bool
	// Witness describes the transaction that the message begins, in at most 66 bytes of ASCII. It may be empty.
	Witness string
	// Clock is the value of [event.HeaderClock], in at most 19 digits. It is usually empty.
	Clock string
	Data  []byte
}

// Record makes the message that stores a writer's progress.
func (l *Log) Record(data []byte) Message {
	return Message{Subject: l.recordSubject(), Data: data}
}

// Last returns the sequence that the next message will follow.
func (l *Log) Last() uint64 { return l.last }

// Append stores msgs in order, right after Last, and returns once all are
// acknowledged. They go out with no flow control, so keep to a few megabytes.
func (l *Log) Append(ctx context.Context, msgs []Message) error {
	var err error
	if len(msgs) > 1 && l.info.Config.AllowBatchPublish {
		err = l.appendBatch(ctx, msgs)
	} else {
		err = l.appendEach(ctx, msgs)
	}
	if err != nil {
		return explain(fmt.Errorf("append to %s: %w", l.name(), err))
	}
	l.last += uint64(len(msgs))
	return nil
}

// appendEach waits for each acknowledgement before it sends the next message. Sending ahead would not be
// safe: if another writer's message takes the place of one of ours, our next one finds the sequence that it expects.
func (l *Log) appendEach(ctx context.Context, msgs []Message) error {
	env := newEnvelope()
	for i := range msgs {
		ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
		_, err := l.js.PublishMsg(ctx, env.wrap(&msgs[i], l.last+uint64(i)), jetstream.WithRetryAttempts(0))
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// appendBatch sends one fast-ingest batch. Once the server rejects a message of a batch, it rejects all the later ones.
func (l *Log) appendBatch(ctx context.Context, msgs []Message) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	batch, err := jetstreamext.NewFastPublisher(l.js,
		// The window is wider than any batch, because a publisher that waits for it cannot be interrupted.
		jetstreamext.FastPublishFlowControl{Flow: 500, MaxOutstandingAcks: math.MaxUint16, AckTimeout: l.cfg.Timeout},
		jetstreamext.WithFastPublisherErrorHandler(func(err error) { fail(err) }))
	if err != nil {
		return err
	}
	if err := startBatch(ctx, batch, msgs[0], l.last); err != nil {
		return firstCause(ctx, err)
	}
	env := newEnvelope()
	n := len(msgs) - 1
	for i := 1; i < n; i++ {
		if _, err := batch.AddMsg(env.wrap(&msgs[i], l.last+uint64(i))); err != nil {
			return firstCause(ctx, err)
		}
	}
	// Ending on a real message keeps the empty end marker away from core subscribers.
	ack, err := batch.CommitMsg(ctx, env.wrap(&msgs[n], l.last+uint64(n)))
	if err != nil {
		return firstCause(ctx, err)
	}
	// A batch that was cut short is acknowledged too.
	if ack.BatchSize != uint64(len(msgs)) || ack.Sequence != l.last+uint64(len(msgs)) {
		return firstCause(ctx, fmt.Errorf("%w: %d of %d messages were stored", ErrFenced, ack.BatchSize, len(msgs)))
	}
	return nil
}

// startBatch sends the first message of a batch. The library waits for its acknowledgement, and heeds neither
// a context nor a closed connection. So if ctx ends first, a goroutine stays behind until the library's timeout.
// It has its own copy of the message, since the caller may reuse the bytes.
func startBatch(ctx context.Context, batch jetstreamext.FastPublisher, m Message, after uint64) error {
	m.Data = bytes.Clone(m.Data)
	done := make(chan error, 1)
	go func() {
		_, err := batch.AddMsg(newEnvelope().wrap(&m, after))
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func firstCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// envelope reuses one NATS message and its headers.
type envelope struct {
	msg                                  nats.Msg
	id, expected, commit, witness, clock [1]string
}

func newEnvelope() *envelope {
	e := &envelope{commit: [1]string{"1"}}
	e.msg.Header = nats.Header{}
	return e
}

// wrap returns m as a NATS message that the stream stores only if its last sequence is after. The next call overwrites it.
func (e *envelope) wrap(m *Message, after uint64) *nats.Msg {
	clear(e.msg.Header)
	e.msg.Subject, e.msg.Data = m.Subject, m.Data
	e.expected[0] = strconv.FormatUint(after, 10)
	e.msg.Header[jetstream.ExpectedLastSeqHeader] = e.expected[:]
	if m.ID != "" {
		e.id[0] = m.ID
		e.msg.Header[event.HeaderID] = e.id[:]
	}
	if m.Commit {
		e.msg.Header[headerCommit] = e.commit[:]
	}
	if m.Witness != "" {
		e.witness[0] = m.Witness
		e.msg.Header[headerWitness] = e.witness[:]
	}
	if m.Clock != "" {
		e.clock[0] = m.Clock
		e.msg.Header[event.HeaderClock] = e.clock[:]
	}
	return &e.msg
}

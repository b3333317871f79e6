package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
)

const (
	// readAhead is how many bytes may wait in memory, unless one message can be larger.
	readAhead = 4 << 20
	// quiet is how long a reader waits for a message before it looks at why none comes.
	quiet = time.Second
	// patience bounds the failed attempts in a row of a reader that does not follow.
	patience = 3
)

// Range says which messages to read.
type Range struct {
	Subjects []string
	// From is the first sequence. If it is zero, reading begins at what was stored at Since, or else at the oldest message.
	From  uint64
	Since time.Time
	// Last begins with the newest message instead.
	Last bool
	// Until leaves out what was committed after it. It is not the time of storing, which is later while binlogd is behind.
	Until time.Time
	// Follow waits for new messages. Otherwise reading ends at the sequence To or, if that is zero, where the stream ends now.
	Follow bool
	To     uint64
}

// Reader reads a Range in order, for one goroutine.
type Reader struct {
	Range
	// Total is how many messages were waiting at the start, and Read how many of those up to To have come.
	Total, Read uint64
	// Expired counts messages that were waiting at the start, and left the stream before they were reached.
	// It is set at the end, and can be too low on a busy table.
	Expired uint64

	js       jetstream.JetStream
	stream   jetstream.StreamInfo
	consumer jetstream.Consumer
	messages jetstream.MessagesContext
	// toEnd means that To is where the stream ended at the start.
	toEnd bool
	last  jetstream.MsgMetadata
	over  bool

	// window bounds the waits for many messages, since a timer for each would slow the reading.
	window               context.Context
	endWindow            context.CancelFunc
	readBeforeWindow     uint64
	failures             int
	stopWatchingForAbort func() bool
}

// Open begins to read. The reader must be closed, and ends with ctx.
func Open(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, within Range) (*Reader, error) {
	r := &Reader{Range: within, js: js, stream: *stream.CachedInfo(), toEnd: !within.Follow && within.To == 0}
	var err error
	r.consumer, err = stream.OrderedConsumer(ctx, within.config())
	if err != nil {
		return nil, r.failure(err)
	}
	r.Total = r.consumer.CachedInfo().NumPending
	r.over = r.Total == 0 && !r.Follow
	r.messages, err = r.consumer.Messages(jetstream.PullMaxBytes(max(readAhead, 2*int(js.Conn().MaxPayload()))))
	if err != nil {
		return nil, r.failure(err)
	}
	r.stopWatchingForAbort = context.AfterFunc(ctx, r.messages.Stop) // the client does not heed a context while it reconnects
	r.window, r.endWindow = context.WithTimeout(ctx, quiet)
	if r.toEnd {
		// Asked after the consumer was made, so that all of Total is before it.
		now, err := js.Stream(ctx, r.stream.Config.Name)
		if err != nil {
			r.Close(ctx)
			return nil, r.failure(err)
		}
		r.To = now.CachedInfo().State.LastSeq
	}
	return r, nil
}

func (r Range) config() jetstream.OrderedConsumerConfig {
	c := jetstream.OrderedConsumerConfig{FilterSubjects: r.Subjects, InactiveThreshold: time.Minute}
	if !r.Follow {
		c.MaxResetAttempts = patience
	}
	switch {
	case r.Last:
		c.DeliverPolicy = jetstream.DeliverLastPolicy
	case r.From == 0 && !r.Since.IsZero():
		c.DeliverPolicy, c.OptStartTime = jetstream.DeliverByStartTimePolicy, &r.Since
	default:
		c.DeliverPolicy, c.OptStartSeq = jetstream.DeliverByStartSequencePolicy, max(r.From, 1)
	}
	return c
}

func (r *Reader) failure(err error) error {
	return fmt.Errorf("read the stream %s: %w", r.stream.Config.Name, err)
}

// Close removes the reader's consumer, even if ctx has ended.
func (r *Reader) Close(ctx context.Context) {
	r.stopWatchingForAbort()
	r.endWindow()
	r.messages.Stop()
	if info := r.consumer.CachedInfo(); info != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), quiet)
		defer cancel()
		_ = r.js.DeleteConsumer(ctx, r.stream.Config.Name, info.Name) // otherwise it expires
	}
}

// Next returns the next message, or io.EOF after the last. If the stream was deleted, the error wraps [jetstream.ErrStreamNotFound].
func (r *Reader) Next(ctx context.Context) (Message, error) {
	for !r.over {
		msg, err := r.messages.Next(jetstream.NextContext(r.window))
		switch {
		case ctx.Err() != nil:
			return Message{}, ctx.Err()
		case errors.Is(err, context.DeadlineExceeded):
			err = r.nextWindow(ctx)
		case err == nil:
			var m Message
			var wanted bool
			m, wanted, err = r.take(msg)
			if wanted {
				return m, nil
			}
		}
		if err != nil {
			return Message{}, r.failure(err)
		}
	}
	return Message{}, io.EOF
}

func (r *Reader) take(msg jetstream.Msg) (m Message, wanted bool, err error) {
	meta, err := msg.Metadata()
	if err != nil {
		return m, false, err
	}
	m = Message{
		Sequence: meta.Sequence.Stream, Stored: meta.Timestamp, Subject: msg.Subject(), ID: msg.Headers().Get(event.HeaderID), Body: msg.Data(),
	}
	r.last, r.failures = *meta, 0
	if !r.Follow && m.Sequence > r.To {
		if r.toEnd {
			r.end(0)
		} else {
			r.end(meta.NumPending + 1)
		}
		return m, false, nil
	}
	r.Read++
	late := r.isLate(m)
	// An earlier change can follow a late one, as when the position was set back. So only a reader without an end stops at one.
	if r.Follow && late && isChange(m) || !r.Follow && meta.NumPending == 0 {
		r.end(meta.NumPending)
	}
	return m, !late, nil
}

// isLate reports whether a message is after Until.
func (r *Reader) isLate(m Message) bool {
	if r.Until.IsZero() || !m.Stored.After(r.Until) {
		return false
	}
	at, err := m.time()
	return err != nil || at.After(r.Until)
}

// isChange is false for a snapshot's rows, which can come among much older changes.
func isChange(m Message) bool {
	topic, _ := event.ParseAnySubject(m.Subject)
	return topic.Op == event.Insert || topic.Op == event.Update || topic.Op == event.Delete
}

// end takes how many of Total may still be waiting.
func (r *Reader) end(waiting uint64) {
	r.over = true
	r.Expired = r.Total - min(r.Total, r.Read+waiting)
}

// nextWindow looks at the stream and the consumer if the last window brought nothing.
func (r *Reader) nextWindow(ctx context.Context) error {
	var err error
	if r.Read == r.readBeforeWindow {
		err = r.check(ctx)
	}
	r.endWindow()
	r.window, r.endWindow = context.WithTimeout(ctx, quiet)
	r.readBeforeWindow = r.Read
	if err == nil || errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	r.failures++
	if r.Follow || r.failures < patience {
		return nil // the consumer outlasts any other fault
	}
	return err
}

// check notices a stream that was deleted or made anew, in which the consumer would wait
// for a sequence that belongs to the old one. It also ends a reader that has nothing to wait for.
func (r *Reader) check(ctx context.Context) error {
	stream, err := r.js.Stream(ctx, r.stream.Config.Name)
	switch {
	case err != nil:
		return err
	case !stream.CachedInfo().Created.Equal(r.stream.Created):
		return jetstream.ErrStreamNotFound
	case r.Follow && (r.Until.IsZero() || time.Now().Before(r.Until)):
		return nil
	}
	info, err := r.consumer.Info(ctx)
	if err != nil {
		return err
	}
	inFlight := info.Delivered.Consumer > 0 && (info.Name != r.last.Consumer || info.Delivered.Consumer > r.last.Sequence.Consumer)
	if info.NumPending == 0 && !inFlight {
		r.end(0)
	} else if info.NumWaiting == 0 && !inFlight {
		return errors.New("NATS does not take requests for its messages; the login needs $JS.API.CONSUMER.MSG.NEXT")
	}
	return nil
}

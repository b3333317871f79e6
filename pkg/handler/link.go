package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/protocol"
)

// link is a reader's consumer on the server. One goroutine uses it at a time.
//
// It sends its pull requests itself, because the client library cannot bound one by both count and bytes.
type link struct {
	js                     jetstream.JetStream
	stream, identity, name string
	filters                []string
	tolerant               bool

	inbox string
	sub   *nats.Subscription // nil until the first fetch
	pulls int
	// last is the stream sequence of the last message, and received counts the messages.
	last, received uint64
}

// fetch returns up to n messages, and waits for the first no longer than linger. deleted is how many are known to be
// missing from the middle of the stream.
func (l *link) fetch(ctx context.Context, n, deleted int, linger time.Duration) ([]message, error) {
	if l.sub == nil {
		if err := l.open(ctx); err != nil {
			return nil, fmt.Errorf("create a consumer to read ahead: %w", err)
		}
	}
	before := l.last
	chunk, err := l.pull(ctx, n, linger)
	if err != nil || len(chunk) == 0 {
		return nil, err
	}
	if l.last == before+uint64(len(chunk)) {
		return chunk, nil // their sequences leave no room for a hole
	}
	// A consumer passes over removed messages in silence. None was passed over if all since before are still there.
	ctx, cancel := context.WithTimeout(ctx, readerTimeout)
	defer cancel()
	stream, err := l.js.Stream(ctx, l.stream)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	hasHole := info.State.FirstSeq > before+1 || info.State.NumDeleted > deleted
	if identity(info) != l.identity || hasHole && !l.tolerant {
		return nil, errStreamChanged
	}
	return chunk, nil
}

func (l *link) open(ctx context.Context) (err error) {
	l.inbox = l.js.Conn().NewInbox()
	l.sub, err = l.js.Conn().SubscribeSync(l.inbox + ".*")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, readerTimeout)
	defer cancel()
	_, err = l.js.CreateConsumer(ctx, l.stream, jetstream.ConsumerConfig{
		Name: l.name, FilterSubjects: l.filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: l.last + 1,
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: readerLife, MemoryStorage: true, Replicas: 1,
	})
	return err
}

func (l *link) pull(ctx context.Context, n int, linger time.Duration) ([]message, error) {
	const subjectRoom = 8 << 10
	conn := l.js.Conn()
	l.pulls++
	reply := l.inbox + "." + strconv.Itoa(l.pulls)
	maxBytes := max(chunkBytes, conn.MaxPayload()+subjectRoom)
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"no_wait":true,"expires":%d}`, n, maxBytes, linger.Nanoseconds())
	if err := conn.PublishRequest(protocol.APISubject(l.js, "MSG.NEXT", l.stream, l.name), reply, request); err != nil {
		return nil, err
	}
	// A slow link may take long over a chunk, but not over one message.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(readerTimeout, func() { cancel(nats.ErrTimeout) })
	defer silence.Stop()

	// No status follows a pull that has used up its messages, or its bytes exactly.
	var chunk []message
	for bytesLeft := maxBytes; len(chunk) < n && bytesLeft > 0; {
		msg, err := l.sub.NextMsgWithContext(ctx)
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		if msg.Subject == reply {
			return chunk, endOfPull(msg, len(chunk))
		}
		if msg.Reply == "" {
			continue // the end of an earlier pull
		}
		silence.Reset(readerTimeout)
		m, err := l.accept(msg)
		if err != nil {
			return nil, err
		}
		chunk = append(chunk, m)
		bytesLeft -= int64(msg.Size())
	}
	return chunk, nil
}

// accept makes sure that no message was dropped on its way.
func (l *link) accept(msg *nats.Msg) (message, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return message{}, err
	}
	l.received++
	if meta.Sequence.Consumer != l.received {
		return message{}, errors.New("a message was lost on its way from NATS")
	}
	l.last = meta.Sequence.Stream
	return message{
		subject: msg.Subject, header: msg.Header, data: msg.Data,
		sequence: meta.Sequence.Stream, stored: meta.Timestamp, pending: meta.NumPending,
	}, nil
}

// endOfPull reads the status that ends a pull after so many messages. Any will do once there are messages.
func endOfPull(status *nats.Msg, messages int) error {
	const noMessages, timedOut = "404", "408"
	code := status.Header.Get("Status")
	if messages > 0 || code == noMessages || code == timedOut {
		return nil
	}
	return fmt.Errorf("NATS refused a pull: %s %s", code, status.Header.Get("Description"))
}

// close does not wait for the server, which removes the consumer after readerLife in any case.
func (l *link) close() {
	if l.sub == nil {
		return
	}
	_ = l.sub.Unsubscribe()
	_ = l.js.Conn().PublishRequest(protocol.APISubject(l.js, "DELETE", l.stream, l.name), l.inbox+".deleted", nil)
}

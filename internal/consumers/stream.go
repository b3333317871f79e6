package consumers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
)

func message(ctx context.Context, stream jetstream.Stream, sequence uint64) (*jetstream.RawStreamMsg, error) {
	msg, err := stream.GetMsg(ctx, sequence)
	if err != nil {
		return nil, fmt.Errorf("read message %d: %w", sequence, err)
	}
	return msg, nil
}

// next returns the first message from a sequence on that matches any of the filters, or nil.
func next(ctx context.Context, stream jetstream.Stream, from uint64, filters ...string) (*jetstream.RawStreamMsg, error) {
	var first *jetstream.RawStreamMsg
	for _, filter := range filters {
		msg, err := stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(filter))
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
		case err != nil:
			return nil, fmt.Errorf("read the stream from message %d: %w", from, err)
		case first == nil || msg.Sequence < first.Sequence:
			first = msg
		}
	}
	return first, nil
}

// search returns the lowest sequence from which the next message of a filter is reached, or else end. All later ones must be too.
func search(ctx context.Context, stream jetstream.Stream, end uint64, filter string, reached func(*jetstream.RawStreamMsg) bool) (
	uint64, error,
) {
	low := max(stream.CachedInfo().State.FirstSeq, 1)
	for low < end {
		middle := low + (end-low)/2
		msg, err := next(ctx, stream, middle, filter)
		switch {
		case err != nil:
			return 0, err
		case msg == nil || reached(msg):
			end = middle
		default:
			low = middle + 1
		}
	}
	return end, nil
}

// transactionOf names a change's transaction by the start of its id, which both formats have. It is empty for other messages.
func transactionOf(msg *jetstream.RawStreamMsg) string {
	if topic, ok := event.ParseSubject(msg.Subject); !ok || topic.Op == event.Read {
		return ""
	}
	start, _, _ := strings.Cut(msg.Header.Get(event.HeaderID), "/")
	return start
}

package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/publish/pipeline"
	"github.com/binlogd/binlogd/internal/replica/observe"
	"github.com/binlogd/binlogd/internal/replica/orders"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/pkg/event"
)

// answerRollCalls tries whether this replica could stream whenever a switchover asks, until ctx ends.
func (w *Worker) answerRollCalls(ctx context.Context) {
	const mostBytes = 2048 // etcd takes the whole member at each change of state
	var answered string
	isCalled := func(s observe.State) bool {
		call := s.View.RollCall
		return call.ID != answered && call.Term == s.View.Term && call.Term != 0
	}
	for w.observer.Await(ctx, isCalled) && ctx.Err() == nil {
		s := w.observer.State()
		answered = s.View.RollCall.ID
		answer := store.Answer{Call: answered}
		if err := w.tryStreaming(ctx, s); err != nil {
			text := err.Error()
			answer.Fault = strings.ToValidUTF8(text[:min(len(text), mostBytes)], "")
		}
		w.answer.Store(&answer)
	}
}

func (w *Worker) tryStreaming(ctx context.Context, s observe.State) error {
	if s.Self.State.Publishes() {
		return nil
	}
	const within = orders.AnswerWithin - time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, within, fmt.Errorf("the source or NATS did not answer it within %v", within))
	defer cancel()
	status := w.observer.Status(ctx) // a standby asks the leader for its position
	if err := pipeline.Probe(ctx, w.Config, w.progress.Reading().Position); err != nil {
		return err
	}
	if status.EnvState.Publishes() && w.lacksStream(ctx) {
		return errors.New("its NATS does not have the stream that the leader publishes to; check its nats.url, account and domain")
	}
	return nil
}

func (w *Worker) lacksStream(ctx context.Context) bool {
	js, err := w.peers.JetStream()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, w.Config.NATS.Timeout)
		defer cancel()
		_, err = js.Stream(ctx, event.StreamName(w.Config.Env))
	}
	return errors.Is(err, jetstream.ErrStreamNotFound)
}

// Package consumers lists an environment's durable consumers, and moves them for an operator. It needs only NATS.
//
// Each move is planned first, and the plan is then carried out or refused whole. Errors wrap those of package api.
//
// Invariants:
//   - Only [Client.Event] returns row data.
//   - The settings of a durable are changed only if it has a library's bookmark, and then under its lock.
package consumers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/replica/observe/gauge"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// lookPause lies between two looks at a durable.
const lookPause = 250 * time.Millisecond

// Client works on one environment, with the manual's CONSUMER permissions.
type Client struct {
	JS  jetstream.JetStream
	Env string
}

// A refusal is one of package api's errors, in words of its own.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind: kind, text: fmt.Sprintf(format, args...)}
}

// List describes every durable. It looks several times if one is behind or absent, since one look cannot tell why.
func (c Client) List(ctx context.Context) (*api.Consumers, error) {
	if _, err := c.stream(ctx); err != nil {
		return nil, err
	}
	var history gauge.History
	for looks := 1; ; looks++ {
		all, err := gauge.Consumers(ctx, c.JS, c.Env, "", &history)
		if err != nil {
			return nil, err
		}
		inDoubt := slices.ContainsFunc(all.List, func(d api.Consumer) bool { return d.Backlog > 0 || !d.Running })
		if !inDoubt || looks == gauge.MinAbsences {
			return all, nil
		}
		if !wait.For(ctx, lookPause) {
			return nil, ctx.Err()
		}
	}
}

// Event returns a message of the stream, with its row data.
func (c Client) Event(ctx context.Context, sequence uint64) (*jetstream.RawStreamMsg, error) {
	stream, err := c.stream(ctx)
	if err != nil {
		return nil, err
	}
	return message(ctx, stream, sequence)
}

func (c Client) stream(ctx context.Context) (jetstream.Stream, error) {
	name := event.StreamName(c.Env)
	stream, err := c.JS.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, refuse(api.ErrNotFound, "NATS has no stream %s; check the environment's name, and that binlogd has run", name)
	} else if err != nil {
		return nil, fmt.Errorf("look up the stream %s: %w", name, err)
	}
	return stream, nil
}

// durable is a consumer at one moment, with its stream just after.
type durable struct {
	*jetstream.ConsumerInfo
	gauge.Place
	stream jetstream.Stream
}

func (c Client) load(ctx context.Context, name string) (durable, error) {
	info, err := c.info(ctx, name)
	if err != nil {
		return durable{}, err
	}
	stream, err := c.stream(ctx)
	if err != nil {
		return durable{}, err
	}
	place, err := gauge.Locate(ctx, stream, info)
	return durable{ConsumerInfo: info, Place: place, stream: stream}, err
}

// reload is load for the durable that a plan was made for.
func (c Client) reload(ctx context.Context, name string, created time.Time) (durable, error) {
	d, err := c.load(ctx, name)
	if err == nil && !d.Created.Equal(created) {
		err = refuse(api.ErrConflict, "the consumer %s was made anew meanwhile; run the command again", name)
	}
	return d, err
}

func (c Client) info(ctx context.Context, name string) (*jetstream.ConsumerInfo, error) {
	stream := event.StreamName(c.Env)
	var consumer interface {
		CachedInfo() *jetstream.ConsumerInfo
	}
	consumer, err := c.JS.Consumer(ctx, stream, name)
	if errors.Is(err, jetstream.ErrNotPullConsumer) {
		consumer, err = c.JS.PushConsumer(ctx, stream, name)
	}
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound), errors.Is(err, jetstream.ErrInvalidConsumerName),
		errors.Is(err, jetstream.ErrStreamNotFound), err == nil && consumer.CachedInfo().Config.Durable == "":
		return nil, refuse(api.ErrNotFound, "%s has no durable consumer of that name; `binlogd consumers` lists them", stream)
	case err != nil:
		return nil, fmt.Errorf("look up the consumer: %w", err)
	}
	return consumer.CachedInfo(), nil
}

// amend stores what edit makes of a durable's settings, which it reads again under the lock.
func (c Client) amend(ctx context.Context, d durable, edit func(now durable, config *jetstream.ConsumerConfig) error) error {
	return protocol.AwaitLock(ctx, func() error {
		return protocol.Locked(ctx, d.stream, d.Name, func(ctx context.Context) error {
			now, err := c.reload(ctx, d.Name, d.Created)
			if err != nil {
				return err
			}
			config := now.Config
			config.Metadata = maps.Clone(config.Metadata)
			if err := edit(now, &config); err != nil {
				return err
			}
			if _, err := d.stream.UpdateConsumer(ctx, config); err != nil {
				return fmt.Errorf("update the consumer %s: %w", d.Name, err)
			}
			return nil
		})
	})
}

// hasLibrary reports whether the durable's instances follow docs/reference/protocol.md.
func (d durable) hasLibrary() bool {
	_, ok := bookmark.Of(d.ConsumerInfo)
	return ok
}

func (d durable) keepsCopies() bool { return d.Config.Metadata[protocol.LedgerKey] != "" }

func (d durable) requireNoGap() error {
	if b, _ := bookmark.Of(d.ConsumerInfo); b.Gap != nil && !b.Gap.Accepted {
		return refuse(api.ErrConflict, "the consumer %s has stopped at a gap from sequence %d on, which only its program can accept; "+
			"see docs/consume/consuming.md#gaps", d.Name, b.Gap.First)
	}
	return nil
}

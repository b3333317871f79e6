package handler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// The keys of a durable's metadata.
const (
	partitionsKey = "binlogd.partitions"
	// streamKey holds the identity that the stream had when the durable was new.
	// It is stored because NATS 2.10 can change a stream's time of creation at a restart.
	streamKey = "binlogd.stream"
)

var (
	errNewStream  = errors.New("the stream was made anew")
	errNewDurable = errors.New("the durable was made anew")
)

// durable is an instance's view of the consumer that all instances share.
type durable struct {
	js  jetstream.JetStream
	cfg Config
	own []protocol.Claim
	// beginsAtEnd is for a durable that has to be created.
	beginsAtEnd bool

	// unchecked is the last reset, until it is known not to have undone a rewind.
	unchecked *sentReset

	// These are set by attach.
	consumer jetstream.Consumer
	created  time.Time // tells it from another durable of the same name
	ackWait  time.Duration
	stream   string    // for Event.Stream
	identity string    // the stream's present identity
	seen     time.Time // when the stream was last looked at, by the server's clock
}

// attach finds or creates the durable, and sees to it that it lists this instance's claims.
func (d *durable) attach(ctx context.Context) error {
	stream, err := d.lookUpStream(ctx)
	if err != nil {
		return err
	}
	consumer, err := stream.Consumer(ctx, d.cfg.Name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = d.create(ctx, stream)
	}
	if errors.Is(err, jetstream.ErrNotPullConsumer) {
		return d.refuse("is a push consumer")
	} else if err != nil {
		return fmt.Errorf("find or create the durable: %w", err)
	}
	claims, err := d.check(consumer.CachedInfo().Config)
	if err != nil {
		return err
	}
	if d.needsAmending(consumer.CachedInfo(), claims) {
		if err := protocol.AwaitLock(ctx, func() error { return d.setClaims(ctx, func(protocol.Claim) bool { return false }) }); err != nil {
			return err
		}
		consumer, _, err = d.load(ctx)
		if err != nil {
			return err
		}
	}
	info := consumer.CachedInfo()
	if info.Config.Metadata[streamKey] == "" {
		return errNewDurable
	}
	d.identity = identity(stream.CachedInfo())
	if id := info.Config.Metadata[streamKey]; id != d.stream {
		d.stream = id
		d.warnOfUnpartitioned(ctx, stream)
	}
	d.consumer = consumer
	d.created = info.Created
	d.ackWait = info.Config.AckWait
	d.seen = stream.CachedInfo().TimeStamp
	return d.checkReset(ctx, info.Config)
}

func (d *durable) lookUpStream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := d.js.Stream(ctx, event.StreamName(d.cfg.Env))
	if err != nil {
		return nil, fmt.Errorf("look up the stream %s, which binlogd creates: %w", event.StreamName(d.cfg.Env), err)
	}
	return stream, nil
}

func identity(info *jetstream.StreamInfo) string {
	return info.Config.Name + "@" + info.Created.UTC().Format(time.RFC3339Nano)
}

func (d *durable) create(ctx context.Context, stream jetstream.Stream) (jetstream.Consumer, error) {
	// With one event pending, the server itself keeps the order among instances.
	c := jetstream.ConsumerConfig{Durable: d.cfg.Name, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: 1, AckWait: d.cfg.AckWait}
	if !d.cfg.Since.IsZero() {
		c.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		c.OptStartTime = &d.cfg.Since
	} else if d.beginsAtEnd {
		c.DeliverPolicy = jetstream.DeliverByStartSequencePolicy // NATS cannot reset one that delivers what is "new"
		c.OptStartSeq = stream.CachedInfo().State.LastSeq + 1
	}
	consumer, err := stream.CreateConsumer(ctx, d.withClaims(c, d.own))
	if errors.Is(err, jetstream.ErrConsumerExists) { // another instance was quicker
		return stream.Consumer(ctx, d.cfg.Name)
	}
	return consumer, err
}

// withClaims returns c with the metadata and the subject filters that the claims call for.
func (d *durable) withClaims(c jetstream.ConsumerConfig, claims []protocol.Claim) jetstream.ConsumerConfig {
	metadata := map[string]string{}
	maps.Copy(metadata, c.Metadata)
	metadata[protocol.ClaimsKey] = protocol.EncodeClaims(claims)
	metadata[partitionsKey] = fmt.Sprint(d.cfg.Partitions)
	c.Metadata = metadata
	c.FilterSubject = ""
	c.FilterSubjects = slices.Concat(subjects(d.cfg.Env, d.cfg.Partitions, claims), copySubjects(d.cfg, claims))
	return c
}

// check returns the claims of a durable that is safe to use.
func (d *durable) check(c jetstream.ConsumerConfig) ([]protocol.Claim, error) {
	claims, err := protocol.DecodeClaims(c.Metadata[protocol.ClaimsKey])
	switch {
	case c.AckPolicy != jetstream.AckExplicitPolicy || c.MaxAckPending != 1:
		return nil, d.refuse("would let events overtake each other: it needs explicit acknowledgements and a max_ack_pending of 1")
	case c.MaxDeliver > 0:
		return nil, d.refuse("would drop an event after max_deliver")
	case c.InactiveThreshold > 0:
		return nil, d.refuse("would lose its place after inactive_threshold")
	case len(c.BackOff) > 0 || c.AckWait < time.Second:
		return nil, d.refuse("could take an event from a running function: it needs an ack_wait of 1 s or more, and no backoff")
	case c.HeadersOnly:
		return nil, d.refuse("has headers_only")
	case err != nil:
		return nil, d.refuse("was made by another program")
	case c.Metadata[partitionsKey] != fmt.Sprint(d.cfg.Partitions):
		return nil, d.refuse(fmt.Sprintf("is for the partitions %s, not %v", c.Metadata[partitionsKey], d.cfg.Partitions))
	}
	return claims, nil
}

func (d *durable) refuse(why string) error {
	return fatalError{fmt.Errorf("the consumer %s of %s %s; edit or delete it, or choose another Config.Name",
		d.cfg.Name, event.StreamName(d.cfg.Env), why)}
}

// warnOfUnpartitioned warns of events that have no partition, since a durable with partitions never receives them.
func (d *durable) warnOfUnpartitioned(ctx context.Context, stream jetstream.Stream) {
	if len(d.cfg.Partitions) == 0 {
		return
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter("binlog."+d.cfg.Env+".*.*.*"))
	if err == nil && len(info.State.Subjects) > 0 {
		d.cfg.Logger.Warn("the stream has events without a partition, which Config.Partitions leaves out; check binlogd's nats.partitions")
	}
}

// currentStream returns the stream as it is now, and fails unless it is the attached one. It may have been replaced,
// and another instance may have made a durable of the same name in the new one.
func (d *durable) currentStream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := d.lookUpStream(ctx)
	if err != nil {
		return nil, err
	}
	if identity(stream.CachedInfo()) != d.identity {
		return nil, errNewStream
	}
	d.seen = stream.CachedInfo().TimeStamp
	return stream, nil
}

// load returns the durable as it is now, and its claims.
func (d *durable) load(ctx context.Context) (jetstream.Consumer, []protocol.Claim, error) {
	consumer, err := d.js.Consumer(ctx, event.StreamName(d.cfg.Env), d.cfg.Name)
	if err != nil {
		return nil, nil, fmt.Errorf("look up the durable: %w", err)
	}
	claims, err := d.check(consumer.CachedInfo().Config)
	return consumer, claims, err
}

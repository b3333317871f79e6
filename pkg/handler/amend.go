package handler

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// lockTTL is how long the lock lasts after an instance has died while holding it.
const lockTTL = 10 * time.Second

// errLocked says that another instance is amending the durable.
var errLocked = errors.New("another instance holds the lock")

// awaitLock repeats f while another instance holds the lock.
func awaitLock(ctx context.Context, f func() error) error {
	for began := time.Now(); ; {
		err := f()
		if !errors.Is(err, errLocked) || time.Since(began) > lockTTL || !wait.For(ctx, yieldPause) {
			return err
		}
	}
}

// setClaims adds this instance's claims to the durable, and removes the other claims for which drop is true.
func (d *durable) setClaims(ctx context.Context, drop func(claim) bool) error {
	err := d.amend(ctx, func(_ *jetstream.ConsumerInfo, config *jetstream.ConsumerConfig) error {
		claims, err := d.check(*config)
		// A copy has missed messages if an earlier release has set the filters, or if a claim of its own was dropped.
		stored := *config
		missed := !slices.Equal(stored.FilterSubjects, d.withClaims(stored, claims).FilterSubjects) || d.regainsCopy(stored)
		*config = d.withClaims(stored, append(slices.DeleteFunc(claims, drop), d.own...))
		if missed {
			distrust(config)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("set the durable's tables: %w", err)
	}
	return nil
}

// regainsCopy reports whether one of this instance's copies has been listed, but lacks a claim.
func (d *durable) regainsCopy(c jetstream.ConsumerConfig) bool {
	stored, _ := decodeClaims(c.Metadata[claimsKey]) // check has read them
	listed := ledgerOf(c).Listed
	return slices.ContainsFunc(d.own, func(own claim) bool {
		return slices.Contains(listed, own.pattern) && !slices.ContainsFunc(stored, func(c claim) bool { return c.String() == own.String() })
	})
}

// amend stores what edit makes of the durable's settings. It first gives the durable the stream's identity and a
// bookmark, if it has none yet.
func (d *durable) amend(ctx context.Context, edit func(*jetstream.ConsumerInfo, *jetstream.ConsumerConfig) error) error {
	before, err := d.lookUpStream(ctx)
	if err != nil {
		return err
	}
	return d.locked(ctx, before, func(ctx context.Context) error {
		consumer, _, err := d.load(ctx)
		if err != nil {
			return err
		}
		// The durable surely belongs to a stream only if that stream existed both before and after the durable was read.
		after, err := d.lookUpStream(ctx)
		if err != nil {
			return err
		}
		id := identity(after.CachedInfo())
		if id != identity(before.CachedInfo()) {
			return errNewStream
		}
		info := consumer.CachedInfo()
		config := info.Config
		config.Metadata = maps.Clone(config.Metadata)
		config.Metadata[streamKey] = cmp.Or(config.Metadata[streamKey], id)
		if _, ok := bookmark.Of(info); !ok {
			first := firstBookmark(info, before.CachedInfo())
			config.Metadata[bookmark.Key] = first.Encode()
			if info.Delivered.Consumer > 0 && info.Delivered.Stream < first.Began {
				d.cfg.Logger.Warn("messages have left the stream since this durable's last event, and it has no bookmark yet "+
					"to tell whether any was for it", "first", info.Delivered.Stream+1, "last", first.Began)
			}
		}
		if err := edit(info, &config); err != nil {
			return err
		}
		// NATS 2.10 can answer with the settings from before the update.
		_, err = d.js.UpdateConsumer(ctx, event.StreamName(d.cfg.Env), config)
		return err
	})
}

// needsAmending reports whether a durable with these claims lacks anything that setClaims would give it.
func (d *durable) needsAmending(info *jetstream.ConsumerInfo, claims []claim) bool {
	c := info.Config
	want := d.withClaims(c, append(claims, d.own...))
	_, hasBookmark := bookmark.Of(info)
	return !hasBookmark || c.Metadata[streamKey] == "" ||
		!maps.Equal(c.Metadata, want.Metadata) || !slices.Equal(c.FilterSubjects, want.FilterSubjects)
}

// locked calls f under a lock that all instances share, or returns errLocked.
//
// NATS cannot compare and swap a consumer, so two instances that amended the durable at once would undo each other's
// changes. But it refuses to create a consumer twice with different settings, so a consumer that nobody reads can be the lock.
func (d *durable) locked(ctx context.Context, stream jetstream.Stream, f func(context.Context) error) error {
	lock := jetstream.ConsumerConfig{
		Name: d.cfg.Name + "~lock", Description: rand.Text(), InactiveThreshold: lockTTL, DeliverPolicy: jetstream.DeliverNewPolicy,
		Replicas: stream.CachedInfo().Config.Replicas, // on one server alone, it would not expire while that is down
	}
	// The work ends well before the lock does, and a stop does not leave the lock behind.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTTL/2)
	defer cancel()
	if _, err := stream.CreateConsumer(ctx, lock); errors.Is(err, jetstream.ErrConsumerExists) {
		return errLocked
	} else if err != nil {
		return fmt.Errorf("create the consumer %s as a lock: %w", lock.Name, err)
	}
	// Past the deadline this sends nothing, so the lock stays while an update may be on its way.
	defer func() { _ = stream.DeleteConsumer(ctx, lock.Name) }()
	return f(ctx)
}

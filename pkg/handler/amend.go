package handler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// setClaims adds this instance's claims to the durable, and removes the other claims for which drop is true.
func (d *durable) setClaims(ctx context.Context, drop func(protocol.Claim) bool) error {
	err := d.amend(ctx, func(_ *jetstream.ConsumerInfo, config *jetstream.ConsumerConfig) error {
		claims, err := d.check(*config)
		// A copy has missed messages if an earlier release has set the filters, or if a claim of its own was dropped.
		stored := *config
		missed := !slices.Equal(stored.FilterSubjects, d.withClaims(stored, claims).FilterSubjects) || d.regainsCopy(stored)
		*config = d.withClaims(stored, append(slices.DeleteFunc(claims, drop), d.own...))
		if missed {
			protocol.Distrust(config)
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
	stored, _ := protocol.DecodeClaims(c.Metadata[protocol.ClaimsKey]) // check has read them
	listed := protocol.LedgerOf(c).Listed
	return slices.ContainsFunc(d.own, func(own protocol.Claim) bool {
		isStored := slices.ContainsFunc(stored, func(c protocol.Claim) bool { return c.String() == own.String() })
		return slices.Contains(listed, own.Pattern) && !isStored
	})
}

// amend stores what edit makes of the durable's settings. It first gives the durable the stream's identity and a
// bookmark, if it has none yet.
func (d *durable) amend(ctx context.Context, edit func(*jetstream.ConsumerInfo, *jetstream.ConsumerConfig) error) error {
	before, err := d.lookUpStream(ctx)
	if err != nil {
		return err
	}
	return protocol.Locked(ctx, before, d.cfg.Name, func(ctx context.Context) error {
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
func (d *durable) needsAmending(info *jetstream.ConsumerInfo, claims []protocol.Claim) bool {
	c := info.Config
	want := d.withClaims(c, append(claims, d.own...))
	_, hasBookmark := bookmark.Of(info)
	return !hasBookmark || c.Metadata[streamKey] == "" ||
		!maps.Equal(c.Metadata, want.Metadata) || !slices.Equal(c.FilterSubjects, want.FilterSubjects)
}

package history

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
)

// durable is a durable consumer, with what its metadata says.
type durable struct {
	*jetstream.ConsumerInfo
	bookmark bookmark.Bookmark
	skips    protocol.Skips
	rewind   protocol.Rewind
	// claims is nil unless the durable is a library's.
	claims []protocol.Claim
}

func (s *search) durables(ctx context.Context) ([]durable, error) {
	var all []durable
	lister := s.stream.ListConsumers(ctx)
	for info := range lister.Info() {
		if info.Config.Durable != "" {
			all = append(all, newDurable(info))
		}
	}
	slices.SortFunc(all, func(a, b durable) int { return cmp.Compare(a.Name, b.Name) })
	// The list comes in pages, which overlap if a consumer is added meanwhile.
	return slices.CompactFunc(all, func(a, b durable) bool { return a.Name == b.Name }), lister.Err()
}

func newDurable(info *jetstream.ConsumerInfo) durable {
	d := durable{ConsumerInfo: info, skips: protocol.SkipsOf(info.Config), rewind: protocol.RewindOf(info.Config)}
	d.bookmark, _ = bookmark.Of(info)
	d.claims, _ = protocol.DecodeClaims(info.Config.Metadata[protocol.ClaimsKey])
	return d
}

func (d durable) takes(table event.Table, c api.RowChange) bool {
	passes := slices.ContainsFunc(protocol.Filters(d.Config), func(filter string) bool { return streamspec.Covers(filter, c.Subject) })
	claimed := slices.ContainsFunc(d.claims, func(claim protocol.Claim) bool { return claim.Covers(table, c.Op) })
	return passes && (d.claims == nil || claimed)
}

// gap returns the durable's latest gap, if that is of this stream's sequences.
func (d durable) gap() *bookmark.Gap {
	if gap := d.bookmark.Gap; gap != nil && gap.Cause != bookmark.StreamRecreated {
		return gap
	}
	return nil
}

// lost reports whether the durable's latest gap has cost it a message that is still in the stream. Only a durable
// that was made anew passes over such a one. What is left between removed messages is delivered as ever.
func (d durable) lost(sequence uint64) bool {
	gap := d.gap()
	return gap != nil && gap.Cause == bookmark.DurableRecreated && gap.First <= sequence && sequence <= gap.Last
}

func (d durable) state(c api.RowChange) api.DeliveryState {
	config := d.Config
	older := c.Stored.Before(d.Created)
	// NATS counts what precedes a durable's start as acknowledged, and no rewind goes further back than that.
	precedes := c.Sequence < config.OptStartSeq || config.OptStartTime != nil && c.Stored.Before(*config.OptStartTime) ||
		config.DeliverPolicy == jetstream.DeliverNewPolicy && older
	again := d.rewind.ID != "" && c.Sequence >= d.rewind.To
	transaction, _, _ := strings.Cut(c.ID, "/")
	switch {
	case !again && d.lost(c.Sequence):
		return api.Lost
	case precedes:
		return api.BeganAfter
	case c.Sequence > d.Delivered.Stream:
		return api.Pending
	case !again && c.Sequence <= d.bookmark.Began:
		return api.BeganAfter
	case older && (config.DeliverPolicy == jetstream.DeliverLastPolicy || config.DeliverPolicy == jetstream.DeliverLastPerSubjectPolicy):
		return api.Unknown
	case config.AckPolicy == jetstream.AckNonePolicy, c.Sequence > d.AckFloor.Stream && d.NumAckPending > 0:
		return api.Delivered
	case d.skips.Cover(c.Sequence, c.ID, transaction):
		return api.Skipped
	}
	return api.Passed
}

func deliveries(durables []durable, table event.Table, c api.RowChange) []api.Delivery {
	all := []api.Delivery{}
	for _, d := range durables {
		if d.takes(table, c) {
			all = append(all, api.Delivery{Name: d.Name, State: d.state(c)})
		}
	}
	return all
}

package handler

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/protocol"
)

// maxCopiedTables keeps the durable's metadata, which every turn reads, well under what a message can hold.
const maxCopiedTables = 2000

// distrustCopies has every table of the durable's copies read again, if it has any.
func (d *durable) distrustCopies(ctx context.Context) error {
	consumer, _, err := d.load(ctx)
	if err != nil || consumer.CachedInfo().Config.Metadata[protocol.LedgerKey] == "" {
		return err
	}
	return protocol.AwaitLock(ctx, func() error {
		return d.amend(ctx, func(_ *jetstream.ConsumerInfo, c *jetstream.ConsumerConfig) error {
			protocol.Distrust(c)
			return nil
		})
	})
}

// editLedger takes the lock only if there is something to change.
func (d *durable) editLedger(ctx context.Context, edit func(*protocol.Ledger)) (changed bool, err error) {
	consumer, _, err := d.load(ctx)
	if err != nil {
		return false, err
	}
	l := protocol.LedgerOf(consumer.CachedInfo().Config)
	before := l.Encode()
	edit(&l)
	if l.Encode() == before {
		return false, nil
	}
	if len(l.Tables) > maxCopiedTables {
		const text = "the consumer %s would copy over %d tables; share them out between several, each with a Config.Name of its own"
		return false, fatalError{fmt.Errorf(text, d.cfg.Name, maxCopiedTables)}
	}
	return true, protocol.AwaitLock(ctx, func() error {
		return d.amend(ctx, func(info *jetstream.ConsumerInfo, c *jetstream.ConsumerConfig) error {
			if !info.Created.Equal(d.created) {
				return errNewDurable
			}
			l := protocol.LedgerOf(*c)
			edit(&l)
			c.Metadata[protocol.LedgerKey] = l.Encode()
			return nil
		})
	})
}

package handler

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	ledgerKey = "binlogd.copies"
	// maxCopiedTables keeps the durable's metadata, which every turn reads, well under what a message can hold.
	maxCopiedTables = 2000
)

// ledger says how far a durable's copies can be trusted. It lies in the durable's metadata, and is stored before the
// durable moves past the message that changed it. Messages that come again leave it as they did the first time.
type ledger struct {
	// Listed holds the patterns whose tables are all in Tables.
	Listed []string `json:"listed,omitempty"`
	// Tables goes by the pattern that names just the table.
	Tables map[string]*copiedTable `json:"tables,omitempty"`
}

type copiedTable struct {
	// Wanted is set until a snapshot has made the table right. New is set too if it has never been.
	Wanted bool `json:"wanted,omitempty"`
	New    bool `json:"new,omitempty"`
	// Snapshot is the one under way, and Since the mark of its begin. Again is set if the table has become stale since.
	Snapshot string `json:"snapshot,omitempty"`
	Since    string `json:"since,omitempty"`
	Again    bool   `json:"again,omitempty"`
	// Unselected is set while binlogd does not publish the table. It is then wanted and new too.
	Unselected bool `json:"unselected,omitempty"`
}

func (t *copiedTable) want() { t.Wanted, t.Again = true, t.Snapshot != "" }

// unselect drops a snapshot that is under way, whose end must not sweep.
func (t *copiedTable) unselect() { *t = copiedTable{Wanted: true, New: true, Unselected: true} }

func (t *copiedTable) begin(snapshot, mark string) {
	t.Snapshot, t.Since, t.Again = snapshot, mark, false
}

func (t *copiedTable) end(complete bool) {
	if complete {
		t.Wanted, t.New = t.Again, false
	}
	t.begin("", "")
}

// ledgerOf takes a ledger that it cannot read for an empty one, which has everything copied again.
func ledgerOf(c jetstream.ConsumerConfig) (l ledger) {
	if json.Unmarshal([]byte(c.Metadata[ledgerKey]), &l) != nil {
		return ledger{}
	}
	return l
}

func (l *ledger) encode() string {
	encoded, _ := json.Marshal(l) // strings always encode
	return string(encoded)
}

func (l *ledger) has(t event.Table) bool { return l.Tables[filter.Quote(t.DB, t.Table)] != nil }

// entry adds the table if need be.
func (l *ledger) entry(t event.Table) *copiedTable {
	name := filter.Quote(t.DB, t.Table)
	if l.Tables == nil {
		l.Tables = map[string]*copiedTable{}
	}
	if l.Tables[name] == nil {
		l.Tables[name] = &copiedTable{}
	}
	return l.Tables[name]
}

func (l *ledger) forget(t event.Table) { delete(l.Tables, filter.Quote(t.DB, t.Table)) }

// list notes the tables that a pattern matches at the source.
func (l *ledger) list(pattern string, tables []event.Table) {
	if slices.Contains(l.Listed, pattern) {
		return // another instance was quicker
	}
	l.Listed = append(l.Listed, pattern)
	for _, t := range tables {
		if !l.has(t) {
			l.entry(t).New = true
		}
		l.entry(t).want()
	}
}

// distrust is for when messages were missed. They may have been rows of a snapshot, or have told of new tables.
func distrust(c *jetstream.ConsumerConfig) {
	if c.Metadata[ledgerKey] == "" {
		return
	}
	l := ledgerOf(*c)
	l.Listed = nil
	for _, t := range l.Tables {
		t.end(false)
		t.want()
	}
	c.Metadata[ledgerKey] = l.encode()
}

// distrustCopies has every table of the durable's copies read again, if it has any.
func (d *durable) distrustCopies(ctx context.Context) error {
	consumer, _, err := d.load(ctx)
	if err != nil || consumer.CachedInfo().Config.Metadata[ledgerKey] == "" {
		return err
	}
	return awaitLock(ctx, func() error {
		return d.amend(ctx, func(_ *jetstream.ConsumerInfo, c *jetstream.ConsumerConfig) error {
			distrust(c)
			return nil
		})
	})
}

// editLedger takes the lock only if there is something to change.
func (d *durable) editLedger(ctx context.Context, edit func(*ledger)) (changed bool, err error) {
	consumer, _, err := d.load(ctx)
	if err != nil {
		return false, err
	}
	l := ledgerOf(consumer.CachedInfo().Config)
	before := l.encode()
	edit(&l)
	if l.encode() == before {
		return false, nil
	}
	if len(l.Tables) > maxCopiedTables {
		const text = "the consumer %s would copy over %d tables; share them out between several, each with a Config.Name of its own"
		return false, fatalError{fmt.Errorf(text, d.cfg.Name, maxCopiedTables)}
	}
	return true, awaitLock(ctx, func() error {
		return d.amend(ctx, func(info *jetstream.ConsumerInfo, c *jetstream.ConsumerConfig) error {
			if !info.Created.Equal(d.created) {
				return errNewDurable
			}
			l := ledgerOf(*c)
			edit(&l)
			c.Metadata[ledgerKey] = l.encode()
			return nil
		})
	})
}

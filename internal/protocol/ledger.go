package protocol

import (
	"encoding/json"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/pkg/event"
)

// Ledger says how far a durable's copies can be trusted. It lies in the durable's metadata, and is stored before the
// durable moves past the message that changed it. Messages that come again leave it as they did the first time.
type Ledger struct {
	// Listed holds the patterns whose tables are all in Tables.
	Listed []string `json:"listed,omitempty"`
	// Tables goes by the pattern that names just the table.
	Tables map[string]*CopiedTable `json:"tables,omitempty"`
}

// CopiedTable is a table's entry in a Ledger.
type CopiedTable struct {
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

// Want notes that the table must be read again.
func (t *CopiedTable) Want() { t.Wanted, t.Again = true, t.Snapshot != "" }

// Unselect drops a snapshot that is under way, whose end must not sweep.
func (t *CopiedTable) Unselect() { *t = CopiedTable{Wanted: true, New: true, Unselected: true} }

// Begin notes the start of a snapshot.
func (t *CopiedTable) Begin(snapshot, mark string) {
	t.Snapshot, t.Since, t.Again = snapshot, mark, false
}

// End notes the end of the snapshot that is under way.
func (t *CopiedTable) End(complete bool) {
	if complete {
		t.Wanted, t.New = t.Again, false
	}
	t.Begin("", "")
}

// LedgerOf takes a ledger that it cannot read for an empty one, which has everything copied again.
func LedgerOf(c jetstream.ConsumerConfig) (l Ledger) {
	if json.Unmarshal([]byte(c.Metadata[LedgerKey]), &l) != nil {
		return Ledger{}
	}
	return l
}

// Encode returns the value for LedgerKey.
func (l *Ledger) Encode() string {
	encoded, _ := json.Marshal(l) // strings always encode
	return string(encoded)
}

// Has reports whether a table has an entry.
func (l *Ledger) Has(t event.Table) bool { return l.Tables[filter.Quote(t.DB, t.Table)] != nil }

// Entry returns a table's entry, which it adds if need be.
func (l *Ledger) Entry(t event.Table) *CopiedTable {
	name := filter.Quote(t.DB, t.Table)
	if l.Tables == nil {
		l.Tables = map[string]*CopiedTable{}
	}
	if l.Tables[name] == nil {
		l.Tables[name] = &CopiedTable{}
	}
	return l.Tables[name]
}

// Forget removes a table's entry.
func (l *Ledger) Forget(t event.Table) { delete(l.Tables, filter.Quote(t.DB, t.Table)) }

// List notes the tables that a pattern matches at the source.
func (l *Ledger) List(pattern string, tables []event.Table) {
	if slices.Contains(l.Listed, pattern) {
		return // another instance was quicker
	}
	l.Listed = append(l.Listed, pattern)
	for _, t := range tables {
		if !l.Has(t) {
			l.Entry(t).New = true
		}
		l.Entry(t).Want()
	}
}

// Distrust is for when messages were missed. They may have been rows of a snapshot, or have told of new tables.
func Distrust(c *jetstream.ConsumerConfig) {
	if c.Metadata[LedgerKey] == "" {
		return
	}
	l := LedgerOf(*c)
	l.Listed = nil
	for _, t := range l.Tables {
		t.End(false)
		t.Want()
	}
	c.Metadata[LedgerKey] = l.Encode()
}

package definitions

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
)

// Options describes a run's need for definitions.
type Options struct {
	Config config.Config
	Log    *Log
	// Source is the server that the run reads, and Reader is what a reader must know of it.
	Source source.Server
	Reader binlog.Config
	// Stored is the position on record. Start is the one that the run reads from, which may be of another flavour.
	Stored, Start position.Position
	// Precaution means that the server logs full metadata, so rows can be read without definitions.
	Precaution bool
	// Report tells operators of something that has happened.
	Report func(text string)
}

// Open returns the tracker for a run, which lasts as long as ctx. If the position has no lineage to go on with, Open
// begins one. Close the tracker afterwards.
func Open(ctx context.Context, o Options) (*Tracker, error) {
	t := &Tracker{
		Options: o, ctx: ctx, read: o.Start.From().Clone(), checked: map[schema.Name]check{},
		unproved:  map[schema.Name]unproved{},
		catalogue: catalogue{cfg: o.Config, server: o.Source, reader: o.Reader},
		nextSweep: time.Now().Add(sweepEvery / 2),
	}
	link, at := o.Stored.Definitions, o.Stored.From()
	renamed := o.Stored.ByFile() != o.Start.ByFile()
	if !renamed {
		at = t.read
	}
	found, err := o.Log.baseFor(ctx, link, at)
	if err != nil {
		return nil, err
	}
	if found != nil && link.Through == nil && !renamed {
		t.lineage, t.base = link.Lineage, found
		return t, nil
	}
	if found == nil && link.Lineage != "" && link.Through == nil {
		t.reportLoss()
	}
	if link.Through == nil {
		link.Through = &o.Stored.Done
	}
	if err := t.begin(found, at, link); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// begin starts a lineage, with the definitions from an earlier one's base if there is one, and else from the catalogue.
func (t *Tracker) begin(earlier *located, at gtid.Set, continues position.Definitions) error {
	if err := t.Log.ensure(t.ctx, !t.Precaution); err != nil {
		return err
	}
	err := errMissing
	if earlier != nil {
		t.history, err = t.Log.load(t.ctx, t.Reader.Schema, earlier, at)
	}
	if errors.Is(err, errMissing) {
		err = t.readCatalogue()
	}
	if err != nil {
		return err
	}
	if continues.Lineage == "" {
		continues = position.Definitions{}
	}
	t.lineage = rand.Text()[:10]
	return t.Log.writeBase(t.ctx, t.lineage, t.history, t.read, continues)
}

// readCatalogue takes every definition from the catalogue. Those that the binlog ahead touches are unknown.
func (t *Tracker) readCatalogue() error {
	t.history = newHistory(t.Reader.Schema)
	end, err := t.catalogue.readAll(t.ctx, t.state.Apply)
	if err == nil {
		_, err = t.catalogue.lookAhead(t.ctx, t.read, nil)
	}
	if err != nil {
		return err
	}
	t.round = round{end: end, number: 1, all: true}
	for c := range t.state.All() {
		if s, touched := t.catalogue.ahead.touches(c.Name, t.read); touched {
			t.state.Apply(schema.Change{Name: c.Name, Unknown: unprovable(s)})
		} else if _, rekeyed := t.catalogue.ahead.rekeyed[c.Name]; rekeyed && c.Table != nil {
			t.state.Apply(schema.Change{Name: c.Name, Table: c.Table.Doubted()})
		}
	}
	// A table that the catalogue no longer has may exist here.
	for _, named := range []map[schema.Name]loggedStatement{t.catalogue.ahead.last, t.catalogue.ahead.ensured} {
		for name, s := range named {
			if _, listed := t.state.Get(name); !listed && !t.read.Contains(s.transaction) {
				t.state.Apply(schema.Change{Name: name, Unknown: unprovable(s)})
			}
		}
	}
	return nil
}

func unprovable(s loggedStatement) string {
	return "when binlogd first read the catalogue, it had already been changed by " + s.String()
}

// Link returns what a position must hold to have these definitions.
func (t *Tracker) Link() position.Definitions { return position.Definitions{Lineage: t.lineage} }

// Close ends the tracker's connection to the source.
func (t *Tracker) Close() { t.catalogue.close() }

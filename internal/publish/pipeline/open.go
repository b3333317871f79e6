package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/internal/publish/writer"
)

// open starts the dump, and tells the writer where it begins. The writer's position changes only once the server is
// shown to have the same history.
func (r *run) open(ctx context.Context, conn *source.Conn, w *writer.Writer) (*producer, *guard, error) {
	server := conn.Server
	isFirstRun := w.Record().Position == nil
	stored, err := r.withFirstPosition(ctx, w.Record(), conn)
	if err != nil {
		return nil, nil, err
	}
	pos, err := server.Fit(stored.PositionUnder(r.Config.Selection()))
	if err != nil {
		return nil, nil, err
	}
	stored.Position = &pos
	rules := shape.NewRules(r.Config, stored.Descent.Links)
	prints := rules.Fingerprints(server)

	unswitched := pos
	if server.OffersGTIDs(pos) {
		pos, err = r.switchToGTIDs(ctx, conn, pos, prints)
		if err != nil {
			return nil, nil, err
		}
		server = conn.Server
	}

	// The search for the last transactions and the probe have connections of their own, so they run while the dump is set up.
	var search errgroup.Group
	var witnesses []position.Witness
	searching, stopSearch := context.WithCancel(ctx)
	defer stopSearch()
	search.Go(func() (err error) {
		witnesses, err = server.Recognise(searching, r.Config.Source, pos, prints)
		return err
	})
	var denied []string
	search.Go(func() (err error) {
		denied, err = r.probeNotices(searching)
		return err
	})
	g := &guard{run: r, server: server, upstream: source.NewUpstream(stored.AsOf)}
	var p *producer
	replica, err := r.identify(ctx, conn, stored.ServerID)
	if err == nil {
		err = g.findWeaknesses(conn)
	}
	if err == nil {
		p, err = r.newProducer(conn, replica, stored, rules)
	}
	if err != nil {
		stopSearch()
	}
	if err := cmp.Or(err, search.Wait()); err != nil {
		return nil, nil, err
	}

	begin, err := p.prepare(ctx, stored, unswitched, isFirstRun, denied)
	if err != nil {
		return nil, nil, err
	}
	g.obstacleIsGone = p.findObstacle(ctx)
	r.warn(progress.Stream, r.stream.Warnings())
	r.warn(progress.Notices, p.noticeWarnings())
	pos.Definitions = begin.Position.Definitions
	pos.Witnesses = witnesses
	g.witnesses = slices.Clone(witnesses)
	g.observeUpstream(server, time.Now())
	begin.Position, begin.ServerID, begin.Executed = pos, replica.ServerID, server.Executed
	w.Begin(begin)
	return p, g, nil
}

// prepare does all that needs the server to have the position's history, and returns what the record must say of that.
// unswitched is the stored position in its own flavour.
func (p *producer) prepare(
	ctx context.Context, stored record.Record, unswitched position.Position, isFirstRun bool, denied []string,
) (begin writer.Source, err error) {
	p.notices, err = p.allowNotices(ctx, denied)
	if err != nil {
		return begin, err
	}
	skipped, err := p.readSkipped(ctx, stored.Drift)
	if err != nil {
		return begin, err
	}
	if err := p.checkSkips(ctx, &stored); err != nil {
		return begin, err
	}
	if err := p.catchUpDescent(ctx, skipped.any()); err != nil {
		return begin, err
	}
	p.snapshots = snapshot.NewMerger(snapshot.Options{
		Config: p.Config, Server: p.server, Start: p.start, Published: stored.Position.Touched(),
		Snapshots: stored.Snapshots, Hides: p.hides, Muted: p.notices.muted, Stream: reads{p}, Log: p.Log,
	})
	begin = writer.Source{Snapshots: stored.Snapshots, Descent: p.descent, Skips: p.skips, Rewound: p.rewind.active()}
	begin.Position.Definitions, err = p.startReader(ctx, unswitched)
	if err != nil {
		return begin, err
	}
	begin.Drift, err = p.planDrift(ctx, stored, isFirstRun, skipped)
	if err != nil {
		p.close()
	}
	return begin, err
}

// switchToGTIDs renames a position by file and offset. The writer's record has the old one until the run begins.
func (r *run) switchToGTIDs(
	ctx context.Context, conn *source.Conn, pos position.Position, prints binlog.Fingerprints,
) (position.Position, error) {
	if _, err := conn.Recognise(ctx, r.Config.Source, pos, prints); err != nil {
		return pos, err
	}
	renamed, err := conn.SwitchToGTIDs(ctx, r.Config.Source, pos)
	if err == nil {
		r.Log.Info("going on by GTIDs", "from", pos.Done.String(), "gtids", renamed.Done.Brief())
	}
	return renamed, err
}

// withFirstPosition applies source.start to the record of an environment that has never reached its source.
func (r *run) withFirstPosition(ctx context.Context, stored record.Record, conn *source.Conn) (record.Record, error) {
	if stored.Position != nil {
		return stored, nil
	}
	start, err := conn.FindStart(ctx, r.Config.Source, stored.Contact)
	if err != nil {
		return stored, err
	}
	if start.Note != "" {
		r.reportIncident("source.start: " + start.Note)
	}
	stored.Position = &position.Position{Done: start.Done, Place: start.Place}
	if r.Config.Snapshot.AtStart {
		all := record.NewSnapshot(api.SnapshotRequest{Tables: []string{}}, "source.start", time.Now())
		stored.Snapshots = append(slices.Clip(stored.Snapshots), record.Snapshot{Snapshot: all})
	}
	return stored, nil
}

// newProducer asks the server for its binlog from the record's position.
func (r *run) newProducer(conn *source.Conn, replica source.Replica, stored record.Record, rules *shape.Rules) (*producer, error) {
	encoder, err := format.New(r.Config)
	if err != nil {
		return nil, err
	}
	cfg, err := conn.ReaderConfig()
	if err != nil {
		return nil, err
	}
	cfg.Schema, err = conn.SchemaServer()
	if err != nil {
		return nil, err
	}
	start, rewind := planRewind(stored, r.Config.Selection(), conn.Server)
	dump, err := conn.Dump(replica, start)
	if err != nil {
		return nil, err
	}
	cfg.Tables = r.Config.Tables
	cfg.Start = start
	cfg.SpoolDir = r.Config.SpoolDir
	cfg.NativeTypes = r.Config.NATS.MariaDBNativeTypes && conn.MariaDB
	p := &producer{
		run: r, server: conn.Server, start: start, rewind: rewind, dump: dump, readerConfig: cfg,
		descent: stored.Descent, skips: stored.Skips,
		queue: newQueue(r.stream.Limits(), start.Clock, &r.Vitals.reading), limit: r.stream.Limits().Message, plans: map[*row.Table]*plan{},
		counts: map[string]uint64{}, reported: map[string]time.Time{},
		selected: r.Config.Tables, own: format.Binlogd{BigintAsString: r.Config.NATS.BigintAsString},
		encoder: encoder, splits: r.Config.NATS.Partitions > 1 || encoder.SplitsKeyUpdates(),
	}
	if conn.FoldsNames() {
		p.selected = p.selected.Fold()
	}
	p.rules.Store(rules)
	p.readerConfig.Fingerprints = shape.Fingerprints(conn.Server, p.rules.Load)
	return p, nil
}

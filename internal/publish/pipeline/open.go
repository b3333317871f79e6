package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// openBinlog settles what an environment's first run leaves open, and starts the dump.
// The run's position changes only once the server is shown to have the same history.
func (r *run) openBinlog(ctx context.Context, conn *source.Conn, view store.View) (*producer, error) {
	pos, err := r.fitPosition(conn.Server)
	if err != nil {
		return nil, err
	}
	prints := conn.Fingerprints(r.Config.PublishedWhole(conn.FoldsNames()))
	// The search has connections of its own, so a takeover need not wait for it in turn.
	var recognition errgroup.Group
	var witnesses []position.Witness
	searching, stopSearch := context.WithCancel(ctx)
	defer stopSearch()
	server := conn.Server
	recognition.Go(func() (err error) {
		witnesses, err = server.Recognise(searching, r.Config.Source, pos, prints)
		return err
	})
	p, replica, err := r.newProducer(ctx, conn, view, pos, prints)
	if err != nil {
		stopSearch()
	}
	if err = cmp.Or(err, recognition.Wait()); err != nil {
		return nil, err
	}
	pos.Witnesses = witnesses
	r.record.Position, r.record.ServerID = &pos, replica.ServerID
	if p.passed.through.IsZero() {
		r.pastThrough()
	}
	return p, nil
}

// fitPosition returns a copy of the position, as the server can go on from it.
func (r *run) fitPosition(server source.Server) (position.Position, error) {
	stored, err := r.firstPosition(server)
	if err != nil {
		return position.Position{}, err
	}
	return server.Fit(record.Record{Position: stored, Selection: r.record.Selection}.PositionUnder(r.Config.Selection()))
}

// newProducer asks the server for its binlog from pos.
func (r *run) newProducer(
	ctx context.Context, conn *source.Conn, view store.View, pos position.Position, prints binlog.Fingerprints,
) (*producer, source.Replica, error) {
	replica, err := r.identify(ctx, conn, view)
	if err != nil {
		return nil, replica, err
	}
	encoder, err := format.New(r.Config)
	if err != nil {
		return nil, replica, err
	}
	cfg, err := conn.ReaderConfig()
	if err != nil {
		return nil, replica, err
	}
	unlogged, err := conn.Unlogged(r.Config.Tables)
	if err != nil {
		return nil, replica, err
	}
	r.fixedDoubts = r.log.Warnings()
	for _, problem := range unlogged {
		r.fixedDoubts = append(r.fixedDoubts, conn.Describe(problem))
	}
	r.doubt(conn.Server)

	start, passed := r.rewind(pos.Clone(), conn.Server)
	dump, err := conn.Dump(replica, start)
	if err != nil {
		return nil, replica, err
	}
	cfg.Tables, cfg.Start, cfg.SpoolDir, cfg.Fingerprints = r.Config.Tables, start, r.Config.SpoolDir, prints
	p := &producer{
		run: r, server: conn.Server, start: start, passed: passed, reader: binlog.NewReader(dump, cfg),
		queue: newQueue(batchCapacity(r.log.Limits())), limit: r.log.Limits().Message, plans: map[*row.Table]*plan{},
		encoder: encoder, splits: r.Config.NATS.Partitions > 1 || encoder.SplitsKeyUpdates(),
	}
	p.snapshots = snapshot.NewMerger(snapshot.Options{
		Config: r.Config, Server: conn.Server, Start: start, Published: pos.Touched(),
		Snapshots: r.record.Snapshots, Stream: reads{p}, Log: r.Log,
	})
	return p, replica, nil
}

func (r *run) firstPosition(server source.Server) (*position.Position, error) {
	if r.record.Position != nil {
		return r.record.Position, nil
	}
	done, err := server.Resolve(r.Config.Source.Start)
	if err != nil {
		return nil, fault.Halt(fault.Source, "source.start: %w", err)
	}
	if r.Config.Snapshot.AtStart {
		all := record.NewSnapshot(api.SnapshotRequest{Tables: []string{}}, "source.start", time.Now())
		r.record.Snapshots = append(slices.Clip(r.record.Snapshots), record.Snapshot{Snapshot: all})
	}
	return &position.Position{Done: done}, nil
}

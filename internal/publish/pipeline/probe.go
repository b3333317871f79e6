package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

// Probe returns why this replica could not run from pos, with the remedy, or nil. Without pos it goes by the stream's
// last record. It changes nothing.
//
// It looks for the faults that a run marks as Local, so that a standby which shares the leader's fault is not made leader.
func Probe(ctx context.Context, cfg config.Config, pos *position.Position) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := probeSpool(cfg.SpoolDir); err != nil {
		return err
	}
	nc, err := dialNATS(ctx, cfg, "probe", endsRun(cancel)...)
	if err != nil {
		return err
	}
	defer nc.Close()
	stream := &streamProbe{cfg: cfg, nc: nc}
	stored, err := stream.inspect(ctx)
	needsDefinitions := false
	if err == nil {
		stored.Position = cmp.Or(pos, stored.Position)
		needsDefinitions, err = probeSource(ctx, cfg, stored)
	}
	if err == nil {
		err = stream.tryPermissions(ctx, needsDefinitions)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err) // a refused request shows only as one that got no answer
	}
	return nil
}

func probeSpool(dir string) error {
	file, err := binlog.TempFile(dir)
	if err == nil {
		_, err = file.WriteString("probe") // a full disk still has room for an empty file
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return binlog.DiskError("a large transaction", err)
	}
	return nil
}

// probeSource takes a run's steps up to the dump.
func probeSource(ctx context.Context, cfg config.Config, stored record.Record) (needsDefinitions bool, err error) {
	conn, err := source.Connect(ctx, cfg.Source, stored.Position)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	if err := probeServerID(conn, cfg); err != nil {
		return false, err
	}
	pos, err := probePosition(ctx, conn, cfg, stored)
	if err != nil {
		return false, err
	}
	needsDefinitions = conn.NeedsDefinitions(cfg)
	if needsDefinitions {
		if err := probeDefinitions(ctx, conn, cfg, pos); err != nil {
			return false, err
		}
	}
	return needsDefinitions, conn.CheckDump(pos)
}

func probeServerID(conn *source.Conn, cfg config.Config) error {
	if cfg.Source.ServerID == 0 {
		return nil
	}
	replicas, err := conn.Replicas()
	if err != nil {
		return err
	}
	return conn.CheckServerID(source.Replica{ServerID: cfg.Source.ServerID, Host: source.ReplicaHost(cfg.Env)}, replicas)
}

// probePosition returns where a run would begin, if the server has the history of that place.
func probePosition(ctx context.Context, conn *source.Conn, cfg config.Config, stored record.Record) (position.Position, error) {
	if stored.Position == nil {
		start, err := conn.FindStart(ctx, cfg.Source, nil)
		return position.Position{Done: start.Done, Place: start.Place}, err
	}
	pos, err := conn.Fit(stored.PositionUnder(cfg.Selection()))
	if err == nil {
		_, err = conn.Recognise(ctx, cfg.Source, pos, shape.NewRules(cfg, stored.Descent.Links).Fingerprints(conn.Server))
	}
	return pos, err
}

// A probe reads so much of the binlog for the tables that a run would meet first.
const (
	probeTransactions = 16
	probeReadTime     = time.Second
)

// probeDefinitions tries the account on the selected tables that the next transactions change, where a leader would have
// halted. It does not ask for all that the patterns can match, since many an account rightly has less.
func probeDefinitions(ctx context.Context, conn *source.Conn, cfg config.Config, pos position.Position) error {
	reader, err := conn.ReaderConfig()
	if err != nil {
		return err
	}
	reader.Schema, err = conn.SchemaServer()
	if err != nil || reader.Schema.Sight == "" {
		return err
	}
	selected := cfg.Tables
	if conn.FoldsNames() {
		selected = selected.Fold()
	}
	changed := map[schema.Name]bool{}
	reader.Start, reader.SpoolDir = pos, cfg.SpoolDir
	reader.OnChange = func(g gtid.GTID, t statement.Table) {
		if t.Name != "" && !pos.Done.Contains(g) && selected.Match(t.DB, t.Name) && reader.Schema.Hides(t.DB) {
			changed[t] = true
		}
	}
	reading, stop := context.WithTimeout(ctx, probeReadTime)
	defer stop()
	read := 0
	// What cannot be read is no fault of this replica's, and the tables that were seen until then will do.
	_ = conn.LookAhead(reading, cfg.Source, reader, func() bool { read++; return read > probeTransactions })
	for name := range changed {
		present, err := conn.Definition(reader.Schema, name)
		if err != nil {
			return err
		}
		if source.IsDenied(present) {
			return fmt.Errorf("source %s: table %s.%s has changes to publish, and %s", conn.Addr, name.DB, name.Name, present.Unknown)
		}
	}
	return nil
}

package orders

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/pkg/event"
)

// Backfill answers a library. A consumer has one such backfill at a time, so its instances may all ask.
func (o *Service) Backfill(ctx context.Context, r event.BackfillRequest) event.BackfillReply {
	reply, err := o.backfill(ctx, r)
	if err != nil {
		reply.Error = err.Error()
	}
	return reply
}

func (o *Service) backfill(ctx context.Context, r event.BackfillRequest) (reply event.BackfillReply, err error) {
	const mostBytes = 1024 // every record repeats the patterns
	if !event.IsConsumerName(r.For) || len(strings.Join(r.Tables, ",")) > mostBytes {
		return reply, fmt.Errorf(`give "for", the name of a durable, and "tables" in at most %d bytes`, mostBytes)
	}
	if r.List {
		return o.list(ctx, r)
	}
	reply = o.backfillsOf(ctx, r.For)
	if reply.Snapshot != "" || len(r.Tables) == 0 || r.Last != "" && r.Last != reply.Last {
		return reply, nil
	}
	request := api.SnapshotRequest{Tables: r.Tables, For: r.For}
	tables, err := o.listTables(ctx, request)
	if err != nil {
		return reply, err
	}
	reply.Tables = tables
	request.Tables = slices.DeleteFunc(slices.Clone(r.Tables), func(pattern string) bool {
		f, _ := filter.New([]string{pattern}, nil) // listTables has read it
		return !slices.ContainsFunc(tables, func(t event.Table) bool { return f.Fold().Match(t.DB, t.Table) })
	})
	if len(request.Tables) > 0 {
		s, err := o.Snapshot(ctx, "the consumer "+r.For, request)
		if err != nil {
			return event.BackfillReply{}, err
		}
		reply.Snapshot = s.ID
	}
	reply.Accepted = true
	return reply, nil
}

// list names no consumer, since a backfill would also take a table that does not exist. A copy of that would be ready at once.
func (o *Service) list(ctx context.Context, r event.BackfillRequest) (event.BackfillReply, error) {
	if len(r.Tables) == 0 || r.Last != "" {
		return event.BackfillReply{}, nil
	}
	tables, err := o.listTables(ctx, api.SnapshotRequest{Tables: r.Tables})
	return event.BackfillReply{Tables: tables, Accepted: err == nil}, err
}

func (o *Service) backfillsOf(ctx context.Context, consumer string) event.BackfillReply {
	reply := event.BackfillReply{Last: "none"}
	for _, s := range o.observer.Status(ctx).Snapshots {
		switch {
		case s.For != consumer:
		case s.State.Over():
			reply.Last = s.ID
		default:
			reply.Snapshot = s.ID
		}
	}
	return reply
}

func (o *Service) listTables(ctx context.Context, r api.SnapshotRequest) (tables []event.Table, err error) {
	conn, err := source.Connect(ctx, o.config.Source, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	found, err := snapshot.List(conn, o.config, r)
	if err != nil {
		return nil, err
	}
	for _, t := range found {
		tables = append(tables, event.Table{DB: t.DB, Table: t.Name})
	}
	return tables, nil
}

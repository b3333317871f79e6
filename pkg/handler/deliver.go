package handler

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/binlogd/binlogd/pkg/event"
)

// Deliver passes events to the tables' functions as [Run] would, but without any server. It is for testing those
// functions, and package handlertest makes the events.
//
// It needs neither Env nor Name. It tries each call once, and returns the first error. The events are numbered from 1.
func Deliver(ctx context.Context, cfg Config, events []event.Event, tables ...AnyTable) error {
	cfg = cfg.withDefaults()
	router, err := newRouter(cfg, tables)
	if err != nil {
		return err
	}
	// It never stops, since no next turn would take up what it left out.
	d := newDispatcher(ctx, context.WithoutCancel(ctx), cfg, func(ctx, _ context.Context, j *job) error {
		a := attempts{cfg: cfg, made: 1}
		events, err := a.load(ctx, j)
		return a.call(ctx, j.function, events, err)
	}, func() bool { return false })
	for i := 0; i < len(events) && err == nil; i++ {
		err = deliver(d, router, events[i], uint64(i+1))
	}
	if err == nil {
		err = d.runAll(&d.transactions)
	}
	return d.finish(err)
}

func deliver(d *dispatcher, router *router, e event.Event, sequence uint64) error {
	data, err := json.Marshal(e)
	if err != nil {
		return fmt.Errorf("event %d: %w", sequence, err)
	}
	m := message{subject: event.Subject("test", e.DB, e.Table, e.Op), data: data, sequence: sequence}
	target := router.find(m.subject)
	it := newItem(m, target, "test", router.rows)
	if target.function == nil {
		return d.pass(it)
	}
	return d.add(target.function, it)
}

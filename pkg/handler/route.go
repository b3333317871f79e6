package handler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// AnyTable is a [Table], a [Batch] or a [Copy] with any type of row, or a [Transaction].
type AnyTable interface {
	routes(rows *rowReader) ([]route, error)
}

// A route leads one kind of event on some tables to a function.
type route struct {
	protocol.Claim
	function *function
}

// function is one of the program's functions, with how much it takes at once.
type function struct {
	kind       functionKind
	call       func(context.Context, []Event) error
	maxChanges int
	maxWait    time.Duration
	maxBytes   int
	copy       *keptCopy // nil unless it is a Copy's
}

type functionKind uint8

const (
	takesOne functionKind = iota
	takesBatch
	takesTransaction
)

// routesTo leads the given kinds of event on the tables of a pattern to f.
func routesTo(f *function, pattern string, ops ...string) ([]route, error) {
	var routes []route
	for _, op := range ops {
		c, err := protocol.NewClaim(op, pattern)
		if err != nil {
			return nil, err
		}
		routes = append(routes, route{c, f})
	}
	return routes, nil
}

// router finds the function for a subject.
type router struct {
	routes            []route
	rows              *rowReader
	takesTransactions bool
	takesBatches      bool
	// onlyCopies means that nothing depends on past events, since a Copy can have any table read again.
	onlyCopies bool
	targets    map[string]*target
}

// target is what a subject says, and where its events go.
type target struct {
	isEvent  bool
	topic    event.Topic
	function *function // nil if this instance has none
}

func newRouter(cfg Config, tables []AnyTable) (*router, error) {
	r := &router{rows: &rowReader{zone: cfg.Location, log: cfg.Logger}, targets: map[string]*target{}}
	for _, table := range tables {
		routes, err := table.routes(r.rows)
		if err != nil {
			return nil, err
		}
		r.routes = append(r.routes, routes...)
	}
	r.takesTransactions = slices.ContainsFunc(r.routes, func(r route) bool { return r.function.kind == takesTransaction })
	r.takesBatches = slices.ContainsFunc(r.routes, func(r route) bool { return r.function.kind == takesBatch })
	r.onlyCopies = !slices.ContainsFunc(r.routes, func(r route) bool { return r.function.copy == nil })
	copies := slices.ContainsFunc(r.routes, func(r route) bool { return r.function.copy != nil })
	switch {
	case copies && len(cfg.Partitions) > 0:
		return nil, errors.New("a Copy needs all partitions; leave out handler.Config.Partitions")
	case copies && r.takesTransactions:
		return nil, errors.New("a Copy and a Transaction cannot share a consumer; run each with a Config.Name of its own")
	case len(r.routes) == 0:
		return nil, errors.New("handler.Run needs at least one Table")
	case r.takesTransactions && len(cfg.Partitions) > 0:
		return nil, errors.New("a Transaction needs all partitions; leave out handler.Config.Partitions")
	}
	return r, r.checkCopies()
}

// checkCopies refuses a Copy that would miss changes of its tables, or be left without any table.
func (r *router) checkCopies() error {
	for i, later := range r.routes {
		if later.function.copy == nil {
			continue
		}
		for _, earlier := range r.routes[:i] {
			if earlier.Op != later.Op || !earlier.Tables.Overlaps(later.Tables) {
				continue
			}
			if earlier.function.copy == nil || earlier.Tables.Covers(later.Tables) {
				const text = "the Copy of %s would miss changes that go to the earlier function for %s; give that a Config.Name of its own"
				return fmt.Errorf(text, later.Pattern, earlier.Pattern)
			}
		}
	}
	return nil
}

func (r *router) claims() []protocol.Claim {
	claims := make([]protocol.Claim, len(r.routes))
	for i, route := range r.routes {
		claims[i] = route.Claim
	}
	return claims
}

func (r *router) find(subject string) *target {
	const maxRemembered = 16384
	if t := r.targets[subject]; t != nil {
		return t
	}
	t := &target{}
	t.topic, t.isEvent = event.ParseAnySubject(subject)
	if i := slices.IndexFunc(r.routes, func(r route) bool { return r.Covers(t.topic.Table, t.topic.Op) }); i >= 0 {
		t.function = r.routes[i].function
	}
	if len(r.targets) >= maxRemembered {
		clear(r.targets)
	}
	r.targets[subject] = t
	return t
}

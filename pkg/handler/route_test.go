package handler_test

import (
	"context"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

func TestNoEarlierFunctionMayStarveACopy(t *testing.T) {
	type columns = map[string]any
	copyOf := func(pattern string) handler.AnyTable {
		return handler.Copy[columns]{
			Pattern: pattern,
			Upsert:  func(context.Context, event.Table, []columns, string) error { return nil },
			Delete:  func(context.Context, event.Table, []handler.Columns) error { return nil },
			Sweep:   func(context.Context, event.Table, string) error { return nil },
		}
	}
	inserts := func(pattern string) handler.AnyTable {
		return handler.Table[columns]{Pattern: pattern, OnInsert: func(context.Context, handler.Event, columns) error { return nil }}
	}
	for name, c := range map[string]struct {
		earlier, later handler.AnyTable
		refused        bool
	}{
		"a Table takes some changes":  {inserts("*.items"), copyOf("shop.*"), true},
		"a Copy takes all its tables": {copyOf("shop.*"), copyOf("shop.item*"), true},
		"a Copy takes some tables":    {copyOf("shop.items"), copyOf("shop.*"), false},
		"a Table has other tables":    {inserts("shop.orders"), copyOf("shop.item*"), false},
		"a Table takes the rest":      {copyOf("shop.items"), inserts("shop.*"), false},
	} {
		err := handler.Deliver(t.Context(), handler.Config{}, nil, c.earlier, c.later)
		if c.refused != (err != nil) || c.refused && !strings.Contains(err.Error(), "would miss changes") {
			t.Errorf("%s: got %v, want refused = %t", name, err, c.refused)
		}
	}
}

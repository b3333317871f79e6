package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/binlogd/binlogd/pkg/handler"
)

func Example() {
	// A program would use signal.NotifyContext, nats.Connect and jetstream.New.
	ctx, js, done := sampleStream()
	defer done()

	type Order struct {
		ID     int64
		Status string
	}
	err := handler.Run(ctx, js, handler.Config{Env: "sample", Name: "billing"}, handler.Table[Order]{
		Pattern: "shop.orders",
		OnInsert: func(_ context.Context, _ handler.Event, o Order) error {
			fmt.Println("order", o.ID, "is", o.Status)
			return nil
		},
		OnUpdate: func(_ context.Context, _ handler.Event, before, after Order) error {
			fmt.Println("order", after.ID, "went from", before.Status, "to", after.Status)
			return nil
		},
		OnDelete: func(_ context.Context, _ handler.Event, o Order) error {
			fmt.Println("order", o.ID, "is gone")
			return nil
		},
	})
	if err != nil {
		log.Print(err)
	}
	// Output:
	// order 9007199254740993 is new
	// order 9007199254740993 went from new to paid
	// order 9007199254740993 is gone
}

// A map takes the rows of any table.
func ExampleTable() {
	ctx, js, done := sampleStream()
	defer done()

	err := handler.Run(ctx, js, handler.Config{Env: "sample", Name: "audit"}, handler.Table[map[string]any]{
		Pattern: "shop.*",
		OnDelete: func(_ context.Context, e handler.Event, row map[string]any) error {
			fmt.Println(e.Sequence, e.Table, row)
			return nil
		},
	})
	if err != nil {
		log.Print(err)
	}
	// Output: 3 orders map[id:9007199254740993 status:paid]
}

// An event that keeps failing can be put aside, so that later ones go on.
func ExampleConfig() {
	ctx, js, done := sampleStream()
	defer done()

	cfg := handler.Config{
		Env: "sample", Name: "mailer", Since: time.Now().Add(-time.Hour),
		MaxAttempts: 2,
		OnGiveUp: func(_ context.Context, e handler.Event, err error) error {
			fmt.Printf("put aside %s: %v\n", e.After, err)
			return nil
		},
	}
	err := handler.Run(ctx, js, cfg, handler.Table[struct{}]{
		Pattern:  "shop.orders",
		OnInsert: func(context.Context, handler.Event, struct{}) error { return errors.New("no address") },
	})
	if err != nil {
		log.Print(err)
	}
	// Output: put aside {"id":9007199254740993,"status":"new"}: no address
}

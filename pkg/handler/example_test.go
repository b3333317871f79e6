package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
	"github.com/binlogd/binlogd/pkg/handler/handlertest"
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

// A bulk write takes all that is waiting.
func ExampleBatch() {
	type Order struct{ ID int64 }
	index := handler.Batch[Order]{
		Pattern: "shop.orders", MaxChanges: 500, MaxWait: time.Second,
		OnBatch: func(_ context.Context, changes []handler.Change[Order]) error {
			fmt.Println("one request for", len(changes), "changes, from order", changes[0].New.ID)
			return nil
		},
	}

	// A program would pass index to handler.Run. A test needs no server.
	var h handlertest.History
	h.Commit(handlertest.Insert("shop.orders", `{"id":7}`))
	h.Commit(handlertest.Insert("shop.orders", `{"id":8}`), handlertest.Delete("shop.orders", `{"id":7}`))
	if err := handler.Deliver(context.Background(), handler.Config{}, h.Events, index); err != nil {
		log.Print(err)
	}
	// Output: one request for 3 changes, from order 7
}

// The outbox pattern: an application inserts its messages in the transaction that they tell of, and may delete them at once.
// They are then sent together, and only if that transaction commits.
func ExampleTransaction() {
	type Message struct{ Topic, Body string }
	relay := handler.Transaction{
		Patterns: []string{"shop.outbox"},
		OnTransaction: func(_ context.Context, events []handler.Event) error {
			var messages []Message
			for _, e := range events {
				c, err := handler.Decode[Message](e)
				if err != nil {
					return err
				}
				if e.Op == event.Insert {
					messages = append(messages, c.New)
				}
			}
			fmt.Println("send", messages)
			return nil
		},
	}

	const paid, shipped = `{"id":1,"topic":"paid","body":"7"}`, `{"id":2,"topic":"ship","body":"7"}`
	var h handlertest.History
	h.Commit(
		handlertest.Update("shop.orders", `{"id":7,"status":"new"}`, `{"id":7,"status":"paid"}`),
		handlertest.Insert("shop.outbox", paid), handlertest.Insert("shop.outbox", shipped),
		handlertest.Delete("shop.outbox", paid), handlertest.Delete("shop.outbox", shipped))
	if err := handler.Deliver(context.Background(), handler.Config{}, h.Events, relay); err != nil {
		log.Print(err)
	}
	// Output: send [{paid 7} {ship 7}]
}

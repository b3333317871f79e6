// Command consumer is the application that the bench measures. It reads a number of events of the table orders in one of
// several ways, and writes a report. It then stays until SIGTERM, so that its peak memory can be read.
//
// This file also compiles against the released library, together with released.go in place of present.go.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

// order has a field for each of the workload's ten columns.
type order struct {
	ID       int64
	Customer int64
	Total    string
	Status   string
	Quantity int
	Name     string
	Note     string
	Details  json.RawMessage
	Placed   time.Time
	Updated  time.Time
}

type options struct {
	url, env, name, db, mode, report string
	events, concurrency              int
	work                             time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.url, "nats", "", "the URL of NATS")
	flag.StringVar(&o.env, "env", "", "binlogd's environment")
	flag.StringVar(&o.name, "name", "", "the durable's name")
	flag.StringVar(&o.db, "db", "", "the database that has the tables orders and closing")
	flag.StringVar(&o.mode, "mode", "table", "bare, table, timed, unhandled, batch or transaction")
	flag.StringVar(&o.report, "report", "", "the file to write")
	flag.IntVar(&o.events, "events", 0, "how many events to read")
	flag.IntVar(&o.concurrency, "concurrency", 0, "Config.Concurrency")
	flag.DurationVar(&o.work, "work", 0, "how long the function of the mode table sleeps")
	flag.Parse()
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	conn, err := nats.Connect(o.url)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}

	consuming, finish := context.WithCancel(ctx)
	defer finish()
	c := &counter{left: o.events, finish: finish, began: time.Now(), report: report{Calls: map[uint64]time.Time{}}}
	if err := consume(consuming, js, o, c); err != nil {
		return err
	}
	if err := c.write(o.report); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func consume(ctx context.Context, js jetstream.JetStream, o options, c *counter) error {
	cfg := handler.Config{Env: o.env, Name: o.name}
	orders := handler.Table[order]{Pattern: o.db + ".orders"}
	switch o.mode {
	case "bare":
		return consumeBare(ctx, js, o, c)
	case "table":
		orders.OnInsert = func(context.Context, handler.Event, order) error {
			time.Sleep(o.work)
			c.add(1)
			return nil
		}
	case "timed":
		orders.OnInsert = func(_ context.Context, e handler.Event, _ order) error {
			c.report.Calls[e.Sequence] = time.Now()
			c.add(1)
			return nil
		}
	case "unhandled":
		// All the inserts are in the durable's filter, and the closing row comes after them.
		deletes := handler.Table[order]{Pattern: o.db + ".*", OnDelete: func(context.Context, handler.Event, order) error {
			return errors.New("the workload deletes nothing")
		}}
		closing := handler.Table[struct{ ID int }]{Pattern: o.db + ".closing"}
		closing.OnInsert = func(context.Context, handler.Event, struct{ ID int }) error {
			c.add(o.events)
			return nil
		}
		return handler.Run(ctx, js, cfg, deletes, closing)
	}
	return runHandler(ctx, js, cfg, orders, o, c)
}

// consumeBare neither decodes nor acknowledges.
func consumeBare(ctx context.Context, js jetstream.JetStream, o options, c *counter) error {
	consumer, err := js.OrderedConsumer(ctx, event.StreamName(o.env),
		jetstream.OrderedConsumerConfig{FilterSubjects: []string{event.Subject(o.env, o.db, "orders", event.Insert)}})
	if err != nil {
		return err
	}
	consuming, err := consumer.Consume(func(jetstream.Msg) { c.add(1) }, jetstream.PullMaxMessages(4096))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	<-ctx.Done()
	return nil
}

// report is what the bench reads.
type report struct {
	// Elapsed runs from before the consumer is created until the last event.
	Elapsed time.Duration
	// Calls has the time of each call by its event's sequence, in the mode timed.
	Calls map[uint64]time.Time
}

// counter ends the run at the last event.
type counter struct {
	finish context.CancelFunc
	began  time.Time

	mu     sync.Mutex
	left   int
	report report
}

func (c *counter) add(events int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left -= events
	if c.left <= 0 && c.report.Elapsed == 0 {
		c.report.Elapsed = time.Since(c.began)
		c.finish()
	}
}

// write gives the file its name last, so that it is never seen in part.
func (c *counter) write(path string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left > 0 {
		return fmt.Errorf("stopped with %d events to go", c.left)
	}
	data, err := json.Marshal(c.report)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".draft", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".draft", path)
}

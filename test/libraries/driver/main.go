// Command driver runs the Go library for the scenarios, as package wire describes.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/handler"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

type driver struct{ wire.Config }

func main() {
	var d driver
	config, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	if err := json.Unmarshal(config, &d.Config); err != nil {
		log.Fatal(err)
	}
	err = d.run()
	if err == nil {
		return
	}
	failure := wire.Failure{Text: err.Error()}
	if gap, ok := errors.AsType[handler.Gap](err); ok {
		failure.Gap = describeGap(gap)
	}
	line, err := json.Marshal(failure)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(wire.FailurePrefix + string(line))
	os.Exit(1)
}

func (d driver) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	conn, err := nats.Connect(d.NATS, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if d.Domain != "" {
		js, err = jetstream.NewWithDomain(conn, d.Domain)
	}
	if err != nil {
		return err
	}
	var tables []handler.AnyTable
	for _, s := range d.Subscriptions {
		table, err := d.table(s)
		if err != nil {
			return err
		}
		tables = append(tables, table)
	}
	return handler.Run(ctx, js, d.config(), tables...)
}

func (d driver) config() handler.Config {
	cfg := handler.Config{
		Env: d.Env, Name: d.Name, Partitions: d.Partitions, Since: d.Since,
		AckWait: time.Duration(d.AckWaitMillis) * time.Millisecond, Concurrency: d.Concurrency, MaxAttempts: d.MaxAttempts,
	}
	if d.OnGiveUp {
		cfg.OnGiveUp = func(ctx context.Context, e handler.Event, last error) error {
			return d.call(ctx, wire.Call{Kind: "give up", Changes: []wire.Change{describe(e)}, Text: last.Error()})
		}
	}
	if d.OnGap {
		cfg.OnGap = func(ctx context.Context, gap handler.Gap) error {
			return d.call(ctx, wire.Call{Kind: "gap", Gap: describeGap(gap)})
		}
	}
	if d.OnAttempt {
		cfg.OnResult = func(e handler.Event, r handler.Result) {
			c := wire.Call{Kind: "attempt", Changes: []wire.Change{describe(e)}, Attempt: r.Attempt}
			if r.Err != nil {
				c.Text = r.Err.Error()
			}
			d.tell(c)
		}
	}
	return cfg
}

func (d driver) call(ctx context.Context, c wire.Call) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", d.Test)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	c.Instance = d.Instance
	if err := json.NewEncoder(conn).Encode(c); err != nil {
		return err
	}
	answer, _, err := bufio.NewReader(conn).ReadLine()
	if err == nil && string(answer) != wire.Success {
		return errors.New(string(answer))
	}
	return err
}

// tell is call for a function that cannot fail.
func (d driver) tell(c wire.Call) {
	if err := d.call(context.Background(), c); err != nil {
		log.Print(err)
	}
}

func describeGap(g handler.Gap) *wire.Gap {
	return &wire.Gap{Cause: string(g.Cause), Stream: g.Stream, First: g.First, Last: g.Last, After: g.After, Before: g.Before}
}

// This program uses only what the released library has, so that it compiles against both builds.
//
// It is one instance of a service, and appends a line to a journal for each call of its function. Each line is one write
// to a file in append mode, so it survives kill -9, and the lines of all instances have one order.
package main

import (
	"context"
	"encoding/json"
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

	"github.com/binlogd/binlogd/pkg/handler"
)

type Row struct{ ID, Tick int64 }

type options struct {
	url, config, journal, name string
	pause, crashAfter          time.Duration
	pauseEvery                 uint64
}

func main() {
	var o options
	flag.StringVar(&o.url, "nats", "", "the URLs of NATS")
	flag.StringVar(&o.config, "config", "", "handler.Config as JSON; a field that the library lacks is ignored")
	flag.StringVar(&o.journal, "journal", "", "the file to append to")
	flag.StringVar(&o.name, "name", "", "the instance's name in the journal")
	flag.DurationVar(&o.pause, "pause", 0, "how long a call sleeps before it writes its line, and again after")
	flag.Uint64Var(&o.pauseEvery, "pause-every", 1, "only one in so many calls sleeps")
	flag.DurationVar(&o.crashAfter, "crash-after", 0, "kill -9 the process in a call, this long after its first")
	flag.Parse()
	if err := consume(o); err != nil {
		log.Fatal(err)
	}
}

func consume(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Println("started")
	var cfg handler.Config
	if err := json.Unmarshal([]byte(o.config), &cfg); err != nil {
		return err
	}
	journal, err := os.OpenFile(o.journal, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer journal.Close()
	conn, err := nats.Connect(o.url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond), nats.PingInterval(2*time.Second))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}

	pid := os.Getpid()
	firstCall := sync.OnceValue(time.Now)
	onUpdate := func(_ context.Context, e handler.Event, _, row Row) error {
		if e.Sequence%o.pauseEvery == 0 {
			time.Sleep(o.pause)
			defer time.Sleep(o.pause)
		}
		clock := time.Since(firstCall())
		_, err := fmt.Fprintln(journal, o.name, pid, e.Sequence, row.Tick, conn.Stats().OutMsgs, int64(clock))
		if o.crashAfter > 0 && clock >= o.crashAfter {
			return syscall.Kill(pid, syscall.SIGKILL)
		}
		return err
	}
	return handler.Run(ctx, js, cfg, handler.Table[Row]{Pattern: "shop.orders", OnUpdate: onUpdate})
}

// This consumer was written for the release, from its manual. Do not adapt it to later changes.
//
// It appends a line to a file for each change that it handles: consumer NATS_URL ENV NAME FILE.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/handler"
)

// Row fits every table. A column that a table lacks stays zero.
type Row struct {
	ID   int64
	Tick int64
	Note string `json:"note,omitempty"`
}

func main() {
	if err := consume(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func consume(url, env, name, path string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	out, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}

	write := func(e handler.Event, op string, before, after Row) error {
		_, err := fmt.Fprintln(out, e.Sequence, e.ID, op, describe(before), describe(after))
		return err
	}
	return handler.Run(ctx, js, handler.Config{Env: env, Name: name}, handler.Table[Row]{
		Pattern:  "shop.*",
		OnRead:   func(_ context.Context, e handler.Event, r Row) error { return write(e, "read", Row{}, r) },
		OnInsert: func(_ context.Context, e handler.Event, r Row) error { return write(e, "insert", Row{}, r) },
		OnUpdate: func(_ context.Context, e handler.Event, before, after Row) error {
			return write(e, "update", before, after)
		},
		OnDelete: func(_ context.Context, e handler.Event, r Row) error { return write(e, "delete", r, Row{}) },
	})
}

func describe(r Row) string {
	return fmt.Sprintf("%d/%d/%x", r.ID, r.Tick, sha256.Sum256([]byte(r.Note)))
}

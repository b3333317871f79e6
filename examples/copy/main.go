// This example keeps a copy of shop.items in another database. It needs nothing of the copy but an empty table:
//
//	CREATE TABLE items (id BIGINT PRIMARY KEY, basket BIGINT, name TEXT, mark CHAR(32) NOT NULL, KEY (basket))
//
//	NATS_URL=nats://127.0.0.1:4222 TARGET_DSN='user:password@tcp(127.0.0.1:3306)/reports' go run ./examples/copy dev
package main

import (
	"context"
	"database/sql"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	_ "github.com/go-sql-driver/mysql"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

type item struct {
	ID     int64
	Basket *int64
	Name   *string
}

func items(db *sql.DB) handler.Copy[item] {
	exec := func(ctx context.Context, query string, args ...any) error {
		_, err := db.ExecContext(ctx, query, args...)
		return err
	}
	return handler.Copy[item]{
		Pattern: "shop.items",
		Upsert: func(ctx context.Context, _ event.Table, rows []item, mark string) error {
			var args []any
			for _, r := range rows {
				args = append(args, r.ID, r.Basket, r.Name, mark)
			}
			return exec(ctx, "REPLACE items VALUES (?, ?, ?, ?)"+strings.Repeat(", (?, ?, ?, ?)", len(rows)-1), args...)
		},
		Delete: func(ctx context.Context, _ event.Table, keys []handler.Columns) error {
			var ids []any
			for _, key := range keys {
				ids = append(ids, key["id"])
			}
			return exec(ctx, "DELETE FROM items WHERE id IN (?"+strings.Repeat(", ?", len(ids)-1)+")", ids...)
		},
		Sweep: func(ctx context.Context, _ event.Table, mark string) error {
			return exec(ctx, "DELETE FROM items WHERE mark < ?", mark)
		},
		Cascade: func(ctx context.Context, _ event.Table, where, set handler.Columns) error {
			if set == nil {
				return exec(ctx, "DELETE FROM items WHERE basket = ?", where["basket"])
			}
			return exec(ctx, "UPDATE items SET basket = ? WHERE basket = ?", set["basket"], where["basket"])
		},
		OnReady: func() { log.Print("the copy is ready") },
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: copy ENV")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(env string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := sql.Open("mysql", os.Getenv("TARGET_DSN"))
	if err != nil {
		return err
	}
	nc, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	return handler.Run(ctx, js, handler.Config{Env: env, Name: "items-copy"}, items(db))
}

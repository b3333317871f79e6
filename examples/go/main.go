// This example keeps each customer's total of shop.orders in another database.
// Adding an amount twice would be wrong, so it applies each change exactly once:
// the transaction that changes a total also records the event's place in the stream.
//
//	TARGET_DSN='user:password@tcp(127.0.0.1:3306)/reports' go run ./examples/go -env dev
//
// It reads this table, which must be empty when the environment starts:
//
//	CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, customer_id BIGINT NOT NULL, total DECIMAL(12, 2) NOT NULL)
package main

import (
	"context"
	"database/sql"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/handler"
)

const name = "customer-totals"

var schema = []string{
	`CREATE TABLE IF NOT EXISTS customer_totals (customer_id BIGINT PRIMARY KEY, total DECIMAL(20, 2) NOT NULL)`,
	`CREATE TABLE IF NOT EXISTS applied_events (
		consumer VARCHAR(64), stream VARCHAR(128), last_sequence BIGINT UNSIGNED NOT NULL, PRIMARY KEY (consumer, stream))`,
}

type order struct {
	CustomerID int64
	Total      string // a DECIMAL, which a float would round
}

func main() {
	cfg := handler.Config{Name: name}
	flag.StringVar(&cfg.Env, "env", "dev", "binlogd's environment")
	flag.DurationVar(&cfg.AckWait, "ack-wait", 10*time.Second, "how long a dead instance holds up the others")
	natsURL := flag.String("nats", nats.DefaultURL, "the URL of NATS")
	domain := flag.String("domain", "", "the JetStream domain, if NATS is a leaf node")
	flag.Parse()
	if err := run(cfg, *natsURL, *domain, os.Getenv("TARGET_DSN")); err != nil {
		log.Fatal(err)
	}
}

func run(cfg handler.Config, natsURL, domain, dsn string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range schema {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}

	conn, err := nats.Connect(natsURL, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := openJetStream(conn, domain)
	if err != nil {
		return err
	}

	return handler.Run(ctx, js, cfg, handler.Table[order]{
		Pattern: "shop.orders",
		OnInsert: func(ctx context.Context, e handler.Event, o order) error {
			return once(ctx, db, e, func(tx *sql.Tx) error { return add(ctx, tx, o, +1) })
		},
		OnUpdate: func(ctx context.Context, e handler.Event, before, after order) error {
			return once(ctx, db, e, func(tx *sql.Tx) error {
				if err := add(ctx, tx, before, -1); err != nil {
					return err
				}
				return add(ctx, tx, after, +1)
			})
		},
		OnDelete: func(ctx context.Context, e handler.Event, o order) error {
			return once(ctx, db, e, func(tx *sql.Tx) error { return add(ctx, tx, o, -1) })
		},
		OnTruncate: func(ctx context.Context, e handler.Event) error {
			return once(ctx, db, e, func(tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, `DELETE FROM customer_totals`) // TRUNCATE would commit
				return err
			})
		},
	})
}

func openJetStream(conn *nats.Conn, domain string) (jetstream.JetStream, error) {
	if domain != "" {
		return jetstream.NewWithDomain(conn, domain)
	}
	return jetstream.New(conn)
}

// once calls apply in a transaction, unless the event has been applied. The lock
// on the row of applied_events also holds off an instance that woke from a pause
// with an event that another has taken over.
func once(ctx context.Context, db *sql.DB, e handler.Event, apply func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit

	if _, err := tx.ExecContext(ctx, `INSERT INTO applied_events VALUES (?, ?, 0)
		ON DUPLICATE KEY UPDATE last_sequence = last_sequence`, name, e.Stream); err != nil {
		return err
	}
	result, err := tx.ExecContext(ctx, `UPDATE applied_events SET last_sequence = ?
		WHERE consumer = ? AND stream = ? AND last_sequence < ?`, e.Sequence, name, e.Stream, e.Sequence)
	if err != nil {
		return err
	}
	if moved, err := result.RowsAffected(); err != nil || moved == 0 {
		return err
	}
	if err := apply(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func add(ctx context.Context, tx *sql.Tx, o order, sign int) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO customer_totals VALUES (?, ? * CAST(? AS DECIMAL(20, 2)))
		ON DUPLICATE KEY UPDATE total = total + VALUES(total)`, o.CustomerID, sign, o.Total)
	return err
}

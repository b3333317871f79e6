// This example keeps each customer's total of shop.orders in another database.
// Adding an amount twice would be wrong, so it applies each change exactly once:
// the transaction that changes a total also records the event's mark.
//
//	TARGET_DSN='user:password@tcp(127.0.0.1:3306)/reports' go run ./examples/go -env dev
//
// It reads this table, which must be empty when the environment starts:
//
//	CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, customer_id BIGINT NOT NULL, total DECIMAL(12, 2) NOT NULL)
//
// A change that it never gets would leave a total wrong for good, so it goes no further if events may have been lost.
// docs/consume/consuming.md has the ways on, under "Exactly once".
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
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
	`CREATE TABLE IF NOT EXISTS applied_marks (
		consumer VARCHAR(64), db VARBINARY(256), tbl VARBINARY(256),
		mark VARBINARY(68) NOT NULL, stream VARBINARY(128) NOT NULL, PRIMARY KEY (consumer, db, tbl))`,
}

type order struct {
	CustomerID int64
	Total      string // a DECIMAL, which a float would round
}

func main() {
	cfg := handler.Config{Name: name}
	flag.StringVar(&cfg.Env, "env", "dev", "binlogd's environment")
	flag.DurationVar(&cfg.AckWait, "ack-wait", 10*time.Second, "how long a dead instance holds up the others")
	flag.TextVar(&cfg.Since, "since", time.Time{}, "where a new durable begins, as a time in RFC 3339")
	acceptGap := flag.Bool("accept-gap", false, "go on although events may have been lost")
	natsURL := flag.String("nats", nats.DefaultURL, "the URL of NATS")
	domain := flag.String("domain", "", "the JetStream domain, if NATS is a leaf node")
	flag.Parse()
	if err := run(cfg, *natsURL, *domain, os.Getenv("TARGET_DSN"), *acceptGap); err != nil {
		log.Fatal(err)
	}
}

func run(cfg handler.Config, natsURL, domain, dsn string, acceptGap bool) error {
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

	totals := target{db: db, acceptGap: acceptGap}
	cfg.OnGap = totals.onGap
	return handler.Run(ctx, js, cfg, handler.Table[order]{
		Pattern: "shop.orders",
		OnInsert: func(ctx context.Context, e handler.Event, o order) error {
			return totals.once(ctx, e, func(tx *sql.Tx) error { return add(ctx, tx, o, +1) })
		},
		OnUpdate: func(ctx context.Context, e handler.Event, before, after order) error {
			return totals.once(ctx, e, func(tx *sql.Tx) error {
				if err := add(ctx, tx, before, -1); err != nil {
					return err
				}
				return add(ctx, tx, after, +1)
			})
		},
		OnDelete: func(ctx context.Context, e handler.Event, o order) error {
			return totals.once(ctx, e, func(tx *sql.Tx) error { return add(ctx, tx, o, -1) })
		},
		OnTruncate: func(ctx context.Context, e handler.Event) error {
			return totals.once(ctx, e, func(tx *sql.Tx) error {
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

// target is the database that holds the totals.
type target struct {
	db *sql.DB
	// acceptGap is an operator's word that no change was lost.
	acceptGap bool
}

var errNewStream = errors.New("the stream was made anew and repeats no change that was applied, so some may be missing; " +
	"have them replayed, or start with -accept-gap if none is")

// onGap leaves a new stream to once, which can often see that nothing is missing.
func (t target) onGap(_ context.Context, gap handler.Gap) error {
	if t.acceptGap || gap.Cause == handler.StreamRecreated {
		return nil
	}
	return fmt.Errorf("%w; have the changes replayed, or start with -accept-gap if none is missing", gap)
}

// once calls apply in a transaction, unless the change has been applied. The lock
// on the row of applied_marks also holds off an instance that woke from a pause
// with an event that another has taken over.
func (t target) once(ctx context.Context, e handler.Event, apply func(*sql.Tx) error) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit

	lastMark, lastStream, err := lockMark(ctx, tx, e)
	if err != nil {
		return err
	}
	if e.Mark() > lastMark {
		// Only a repeat shows that a new stream joins up with the old one.
		if e.Stream != lastStream && !t.acceptGap {
			return errNewStream
		}
		if err := apply(tx); err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, `UPDATE applied_marks SET mark = ?, stream = ? WHERE consumer = ? AND db = ? AND tbl = ?`,
		max(e.Mark(), lastMark), e.Stream, name, e.DB, e.Table); err != nil {
		return err
	}
	return tx.Commit()
}

// lockMark returns the greatest mark of the event's table, and the stream that its last event came from.
func lockMark(ctx context.Context, tx *sql.Tx, e handler.Event) (mark, stream string, err error) {
	if _, err := tx.ExecContext(ctx, `INSERT INTO applied_marks VALUES (?, ?, ?, '', ?)
		ON DUPLICATE KEY UPDATE mark = mark`, name, e.DB, e.Table, e.Stream); err != nil {
		return "", "", err
	}
	err = tx.QueryRowContext(ctx, `SELECT mark, stream FROM applied_marks WHERE consumer = ? AND db = ? AND tbl = ? FOR UPDATE`,
		name, e.DB, e.Table).Scan(&mark, &stream)
	return mark, stream, err
}

func add(ctx context.Context, tx *sql.Tx, o order, sign int) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO customer_totals VALUES (?, ? * CAST(? AS DECIMAL(20, 2)))
		ON DUPLICATE KEY UPDATE total = total + VALUES(total)`, o.CustomerID, sign, o.Total)
	return err
}

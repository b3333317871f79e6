package main

import (
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// backfill reads the headline workload's table for one consumer, and compares that with streaming the same rows.
func backfill(t rig.T, rounds int) []table {
	s := startServers(t)
	b := s.write(t, headline())
	s.mysql.Unlogged(t, "CREATE TABLE "+b.db+".live (id INT AUTO_INCREMENT PRIMARY KEY, sent BIGINT)")
	var streaming, alone, busy []float64
	var delays [][]time.Duration
	var messages []*nats.Msg
	for range rounds {
		streaming = append(streaming, s.drainWithBinlogd(t, b, &messages).rate)
	}
	for range rounds {
		s.trial(t, func(t rig.T, env string) { alone = append(alone, s.startBackfill(t, env, b)(func() {})) })
		s.trial(t, func(t rig.T, env string) {
			rate, live := s.backfillAmongInserts(t, env, b)
			busy, delays = append(busy, rate), append(delays, live)
		})
	}
	t.Logf("backfill %.0f, among inserts %.0f, streaming %.0f", alone, busy, streaming)
	result := table{
		caption: fmt.Sprintf("Rows a second, and the time from a live INSERT to its consumer. Medians of %d runs; %s.", rounds, s.versions(t)),
		header:  []string{"backfill", "streaming", "× streaming", "backfill among inserts", "live p50", "live p99"},
	}
	result.add(perSecond(median(alone)), perSecond(median(streaming)), times(median(alone)/median(streaming)),
		perSecond(median(busy)), quantile(delays, 0.5), quantile(delays, 0.99))
	return []table{result}
}

// startBackfill starts binlogd. The function that it returns has the table read, and gives the rows a second between the
// two notices, by the stream's clock.
func (s *servers) startBackfill(t rig.T, env string, b backlog) func(atEnd func()) float64 {
	replica := s.binlogd(t, env, b.db, nil)
	replica.Start(t)
	replica.Await(t, api.Streaming)
	consumer, err := s.js.CreateConsumer(t.Context(), event.StreamName(env), jetstream.ConsumerConfig{
		Durable: "copy", FilterSubjects: []string{event.NoticeSubjects(env), event.BackfillSubjects(env)},
	})
	check(t, err)
	return func(atEnd func()) float64 {
		replica.Post(t, "/v1/snapshots", `{"tables": ["`+b.db+`.orders"], "for": "copy"}`)
		messages, err := consumer.Messages(jetstream.PullMaxMessages(32))
		check(t, err)
		defer messages.Stop()
		var stored []time.Time
		var bodies [][]byte
		for len(stored) < 2 {
			m, err := messages.Next(jetstream.NextMaxWait(rig.Patience))
			check(t, err)
			check(t, m.Ack())
			if m.Subject() != event.NoticeSubject(env, b.db, "orders") {
				bodies = append(bodies, m.Data())
				continue
			}
			meta, err := m.Metadata()
			check(t, err)
			stored = append(stored, meta.Timestamp)
		}
		atEnd()
		rows := 0
		for _, body := range bodies {
			var message event.Backfill
			check(t, json.Unmarshal(body, &message))
			rows += len(message.Rows)
		}
		if rows != b.events {
			t.Fatalf("the backfill has %d rows, want %d", rows, b.events)
		}
		return float64(rows) / stored[1].Sub(stored[0]).Seconds()
	}
}

// backfillAmongInserts times the inserts that are sent from just before the order until the backfill's end.
func (s *servers) backfillAmongInserts(t rig.T, env string, b backlog) (rate float64, delays []time.Duration) {
	run := s.startBackfill(t, env, b)
	consumer, err := s.js.OrderedConsumer(t.Context(), event.StreamName(env),
		jetstream.OrderedConsumerConfig{FilterSubjects: []string{event.Subjects(env)}})
	check(t, err)
	arrivals := make(chan time.Duration, int(rig.Patience/insertEvery))
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		var e struct{ After struct{ Sent int64 } }
		if json.Unmarshal(m.Data(), &e) == nil {
			arrivals <- time.Since(time.UnixMicro(e.After.Sent))
		}
	})
	check(t, err)
	defer consuming.Stop()

	var over atomic.Bool
	var writer errgroup.Group
	sent, pool := 0, s.mysql.Open(t, b.db)
	writer.Go(func() error {
		for tick := time.Tick(insertEvery); !over.Load(); <-tick {
			if _, err := pool.ExecContext(t.Context(), "INSERT live (sent) VALUES (?)", time.Now().UnixMicro()); err != nil {
				return err
			}
			sent++
		}
		return nil
	})
	defer over.Store(true)
	rate = run(func() { over.Store(true) })
	check(t, writer.Wait())
	for range sent {
		select {
		case delay := <-arrivals:
			delays = append(delays, delay)
		case <-time.After(rig.Patience):
			t.Fatalf("only %d of %d events came", len(delays), sent)
		}
	}
	return rate, delays
}

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	insertEvery = 2 * time.Millisecond
	inserts     = 3000
)

// latency times single inserts from the client to a JetStream consumer.
func latency(t rig.T, rounds int) []table {
	s := startServers(t)
	s.settle(t)
	result := table{
		caption: fmt.Sprintf("From sending an INSERT, one every %v. Medians of %d runs of %d; %s.", insertEvery, rounds, inserts, s.versions(t)),
		header:  []string{"until", "p50", "p99", "inserts/s"},
	}
	var commits, callbacks [][]time.Duration
	var rates []float64
	for range rounds {
		s.trial(t, func(t rig.T, env string) {
			commit, callback, rate := s.timeInserts(t, env)
			commits = append(commits, commit)
			callbacks = append(callbacks, callback)
			rates = append(rates, rate)
		})
	}
	result.add("MySQL's reply", quantile(commits, 0.5), quantile(commits, 0.99), fmt.Sprintf("%.0f", median(rates)))
	result.add("the consumer's callback", quantile(callbacks, 0.5), quantile(callbacks, 0.99), "")
	return []table{result}
}

// quantile is the median over the runs of one quantile of each.
func quantile(runs [][]time.Duration, q float64) string {
	var each []time.Duration
	for _, run := range runs {
		each = append(each, slices.Sorted(slices.Values(run))[int(q*float64(len(run)))])
	}
	return fmt.Sprintf("%.2f ms", median(each).Seconds()*1000)
}

func (s *servers) timeInserts(t rig.T, env string) (commit, callback []time.Duration, rate float64) {
	db := s.name("db")
	s.mysql.Unlogged(t, "CREATE DATABASE "+db, "CREATE TABLE "+db+".orders "+mixedColumns)
	replica := s.binlogd(t, env, db, nil)
	replica.Start(t)
	replica.Await(t, api.Streaming)

	type arrival struct {
		data []byte
		at   time.Time
	}
	arrivals := make(chan arrival, inserts)
	consumer, err := s.js.OrderedConsumer(t.Context(), event.StreamName(env),
		jetstream.OrderedConsumerConfig{FilterSubjects: []string{event.Subjects(env)}})
	check(t, err)
	consuming, err := consumer.Consume(func(msg jetstream.Msg) { arrivals <- arrival{msg.Data(), time.Now()} })
	check(t, err)
	defer consuming.Stop()

	const insert = `INSERT INTO orders VALUES (?, 7, 19.9, 'new', 1, '客户', '请在工作日送货', '{"sku": 1}', NOW(3), NOW(6))`
	pool := s.mysql.Open(t, db)
	sent := make([]time.Time, inserts)
	began := time.Now()
	for i := range sent {
		time.Sleep(time.Until(began.Add(time.Duration(i) * insertEvery)))
		sent[i] = time.Now()
		_, err := pool.ExecContext(t.Context(), insert, i)
		check(t, err)
		commit = append(commit, time.Since(sent[i]))
	}
	rate = inserts / time.Since(began).Seconds()
	for range sent {
		select {
		case a := <-arrivals:
			var e struct{ Key struct{ ID int } }
			check(t, json.Unmarshal(a.data, &e))
			callback = append(callback, a.at.Sub(sent[e.Key.ID]))
		case <-time.After(rig.Patience):
			t.Fatalf("only %d of %d events came", len(callback), inserts)
		}
	}
	return commit, callback, rate
}

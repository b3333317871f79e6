package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const consumerSource = "internal/testbed/bench/consumer/"

// consumerBench runs the program in the directory consumer.
type consumerBench struct {
	*servers
	// present and released are that program with each library.
	present, released string
	// javaClassPath is that of the same program in Java, which is in clients/java/driver.
	javaClassPath string
	// delayedURL reaches NATS with 1 ms each way.
	delayedURL string
}

// consumerCase is one way to read a backlog.
type consumerCase struct {
	name                    string
	flags                   []string
	released, java, delayed bool
	// sample is how many events a slow case reads. The others read all.
	sample int
}

const delayed = "  with 1 ms each way"

func consumerCases() []consumerCase {
	return []consumerCase{
		{name: "a bare JetStream consumer", flags: []string{"-mode=bare"}},
		{name: delayed, flags: []string{"-mode=bare"}, delayed: true},
		{name: "a Table with an empty function"},
		{name: delayed, delayed: true},
		{name: "the same with the released library", released: true, sample: 2000},
		{name: delayed, released: true, delayed: true, sample: 200},
		{name: "a Batch", flags: []string{"-mode=batch"}},
		{name: "a Transaction that decodes its rows", flags: []string{"-mode=transaction"}},
		{name: "no function for the events", flags: []string{"-mode=unhandled"}},
	}
}

func javaCases() []consumerCase {
	warm := []string{"-warm", "true"}
	return []consumerCase{
		{name: "a Java TableHandler with an empty method, in a new JVM", java: true},
		{name: delayed, java: true, delayed: true},
		{name: "the same in a JVM that has drained it once", java: true, flags: warm},
		{name: delayed, java: true, flags: warm, delayed: true},
	}
}

func newConsumerBench(t rig.T) *consumerBench {
	c := &consumerBench{javaClassPath: rig.JavaDriver(t), servers: startServers(t)}
	proxy := rig.NewProxy(t, c.nats.Nodes[0].Addr)
	proxy.Delay(time.Millisecond)
	c.delayedURL = "nats://" + proxy.Addr
	return c
}

// javaConsumers measures only the Java rows of consumers.
func javaConsumers(t rig.T, rounds int) []table {
	c := newConsumerBench(t)
	return []table{c.rates(t, c.write(t, headline()), rounds, javaCases())}
}

// consumers measures applications on the events that binlogd publishes.
func consumers(t rig.T, rounds int) []table {
	c := newConsumerBench(t)
	c.present = rig.BuildFiles(t, "", consumerSource+"main.go", consumerSource+"present.go")
	c.released = rig.BuildFiles(t, rig.Release(t), consumerSource+"main.go", consumerSource+"released.go")

	large := c.write(t, headline())
	small := c.write(t, inTransactionsOf("", 10, large.rows/20))
	return []table{
		c.rates(t, large, rounds, slices.Concat(consumerCases(), javaCases())),
		c.slowFunction(t, large, rounds), c.peaks(t, small, large), c.latencies(t, rounds),
	}
}

// publish has binlogd publish a backlog to a new environment, and stops it. Then it calls f, with binlogd's rate.
func (c *consumerBench) publish(t rig.T, b backlog, f func(t rig.T, env string, rate float64)) {
	c.trial(t, func(t rig.T, env string) {
		replica := c.binlogd(t, env, b.db, rig.Settings{"source.start": b.start()})
		d := c.measure(t, env, b, 0, func() *rig.Process { replica.Launch(t); return replica.Process })
		replica.Stop(t)
		f(t, env, d.rate)
	})
}

func (c *consumerBench) rates(t rig.T, b backlog, rounds int, cases []consumerCase) table {
	var published []float64
	rates := make([][]float64, len(cases))
	for range rounds {
		c.publish(t, b, func(t rig.T, env string, rate float64) {
			published = append(published, rate)
			for i, how := range cases {
				rates[i] = append(rates[i], c.drain(t, env, b, how).rate)
			}
		})
	}
	t.Logf("binlogd: %.0f; consumers: %.0f", published, rates)
	result := table{
		caption: fmt.Sprintf("Events a second from a backlog of %s, start-up included. Rows go into a struct or record of ten fields. "+
			"The clock starts once the program has connected to NATS. So in a new JVM, which has default flags, it leaves out the JVM's "+
			"start, and counts the loading of the library's classes and all warm-up. "+
			"Medians of %d runs; %s.", b.name, rounds, c.versions(t)),
		header: []string{"", "events/s", "of binlogd's rate"},
	}
	result.add("binlogd publishes", perSecond(median(published)), "")
	for i, how := range cases {
		result.add(how.name, eventRate(median(rates[i])), fmt.Sprintf("%.1f%%", 100*median(rates[i])/median(published)))
	}
	return result
}

// eventRate is perSecond for rates that can be too low to round to hundreds.
func eventRate(rate float64) string {
	if rate < 1000 {
		return fmt.Sprintf("%.0f", rate)
	}
	return perSecond(rate)
}

func (c *consumerBench) slowFunction(t rig.T, b backlog, rounds int) table {
	const work, eventsEach = 5 * time.Millisecond, 400
	workers := []int{1, 64}
	rates := make([][]float64, len(workers))
	c.publish(t, b, func(t rig.T, env string, _ float64) {
		for range rounds {
			for i, n := range workers {
				how := consumerCase{flags: []string{fmt.Sprint("-work=", work), fmt.Sprint("-concurrency=", n)}, sample: n * eventsEach}
				rates[i] = append(rates[i], c.drain(t, env, b, how).rate)
			}
		}
	})
	result := table{
		caption: fmt.Sprintf("A function that sleeps for %v. Medians of %d runs.", work, rounds),
		header:  []string{"Concurrency", "events/s", "× one"},
	}
	for i, n := range workers {
		result.add(fmt.Sprint(n), eventRate(median(rates[i])), times(median(rates[i])/median(rates[0])))
	}
	return result
}

func (c *consumerBench) peaks(t rig.T, backlogs ...backlog) table {
	result := table{
		caption: "Peak resident memory of a process that drains a backlog with an empty function. One run.",
		header:  []string{"events", "memory"},
	}
	for _, b := range backlogs {
		c.publish(t, b, func(t rig.T, env string, _ float64) {
			result.add(humanize.Comma(int64(b.events)), megabytes(c.drain(t, env, b, consumerCase{}).peak))
		})
	}
	return result
}

func (c *consumerBench) latencies(t rig.T, rounds int) table {
	const transactions = 1500
	result := table{
		caption: fmt.Sprintf("From the stream to the function, when caught up, with a transaction every %v. Medians of %d runs of %d.",
			insertEvery, rounds, transactions),
		header: []string{"rows in each", "p50", "p99", "transactions/s"},
	}
	// One client could not keep the pace if it had to wait for the disk.
	c.mysql.Exec(t, "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0")
	for _, rows := range []int{1, 10} {
		var runs [][]time.Duration
		var rates []float64
		for range rounds {
			c.trial(t, func(t rig.T, env string) {
				delays, rate := c.timeCalls(t, env, transactions, rows)
				runs = append(runs, delays)
				rates = append(rates, rate)
			})
		}
		result.add(fmt.Sprint(rows), quantile(runs, 0.5), quantile(runs, 0.99), fmt.Sprintf("%.0f", median(rates)))
	}
	return result
}

// timeCalls returns how long after the stream had stored each event its function was called, and the transactions a second.
func (c *consumerBench) timeCalls(t rig.T, env string, transactions, rows int) (delays []time.Duration, rate float64) {
	db := c.name("db")
	c.mysql.Unlogged(t, "CREATE DATABASE "+db, "CREATE TABLE "+db+".orders "+mixedColumns)
	replica := c.binlogd(t, env, db, nil)
	replica.Start(t)
	replica.Await(t, api.Streaming)
	p := c.launch(t, env, db, transactions*rows, consumerCase{flags: []string{"-mode=timed"}})
	rig.Eventually(t, "the consumer to pull", func() error {
		durable, err := c.js.Consumer(t.Context(), event.StreamName(env), p.Name)
		if err == nil && durable.CachedInfo().NumWaiting == 0 {
			return errors.New("no pull is waiting")
		}
		return err
	})

	pool := c.mysql.Open(t, db)
	began := time.Now()
	for i := range transactions {
		time.Sleep(time.Until(began.Add(time.Duration(i) * insertEvery)))
		_, err := pool.ExecContext(t.Context(), "INSERT INTO orders "+mixedRows(fmt.Sprint(i*rows), rows))
		check(t, err)
	}
	rate = float64(transactions) / time.Since(began).Seconds()
	calls := p.awaitReport(t).Calls
	for _, m := range rig.NewStream(t, c.js.Conn(), env).Read(t, transactions*rows) {
		called, ok := calls[m.Sequence]
		if !ok {
			t.Fatalf("event %d was not handled", m.Sequence)
		}
		delays = append(delays, called.Sub(m.Stored))
	}
	return delays, rate
}

// consumed is the result of one consumer's run through a backlog.
type consumed struct {
	rate float64 // events a second
	peak int64   // bytes of resident memory
}

// drain reads a backlog from its start, through a new durable.
func (c *consumerBench) drain(t rig.T, env string, b backlog, how consumerCase) consumed {
	events := cmp.Or(how.sample, b.events)
	p := c.launch(t, env, b.db, events, how)
	elapsed := p.awaitReport(t).Elapsed
	defer p.Stop(t)
	return consumed{rate: float64(events) / elapsed.Seconds(), peak: peakMemory(t, p.PID())}
}

// consumerProcess has the name of its durable.
type consumerProcess struct {
	*rig.Process
	reportPath string
}

func (c *consumerBench) launch(t rig.T, env, db string, events int, how consumerCase) consumerProcess {
	program, url := c.present, c.natsURL
	if how.released {
		program = c.released
	}
	var options []string
	if how.java {
		program, options = "java", []string{"-cp", c.javaClassPath, "io.github.binlogd.driver.Bench"}
	}
	if how.delayed {
		url = c.delayedURL
	}
	name, report := c.name("consumer"), filepath.Join(rig.TempDir(t), "report.json")
	args := []string{"-nats", url, "-env", env, "-db", db, "-name", name, "-events", fmt.Sprint(events), "-report", report}
	return consumerProcess{rig.Program(t, name, nil, program, slices.Concat(options, args, how.flags)...), report}
}

// consumerReport is the program's report, which describes the fields.
type consumerReport struct {
	Elapsed time.Duration
	Calls   map[uint64]time.Time
}

// awaitReport passes on what the program has logged, since that can explain a poor figure.
func (p consumerProcess) awaitReport(t rig.T) (report consumerReport) {
	rig.Eventually(t, p.Name+" to read its events", func() error {
		if !p.Running() {
			t.Fatalf("%s has ended", p.Name)
		}
		data, err := os.ReadFile(p.reportPath)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, &report)
	})
	if log := p.Log(t); log != "" {
		t.Logf("%s logged:\n%s", p.Name, log)
	}
	return report
}

package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// drainResult is the result of one run through a backlog. The CPU times are per row of the binlog.
type drainResult struct {
	rate             float64 // rows of the binlog a second
	own, nats, mysql time.Duration
}

func (d drainResult) String() string { return perSecond(d.rate) + "/s" }

// measure times a publisher from the backlog's opening row to its closing one, by the stream's clock.
// begin starts the publisher and returns its process, or nil if this process publishes.
// used is the CPU time that the publisher had used before.
func (s *servers) measure(t rig.T, env string, b backlog, used time.Duration, begin func() *rig.Process) drainResult {
	natsTime := func() (sum time.Duration) {
		for _, node := range s.nats.Nodes {
			sum += cpuTime(t, node.PID())
		}
		return sum
	}
	natsBefore, mysqlBefore := natsTime(), cpuTime(t, s.mysql.PID())
	publisher := begin()
	pid := os.Getpid()
	if publisher != nil {
		pid = publisher.PID()
	}
	end := s.await(t, env, b.db, "closing", publisher)
	rows := time.Duration(b.rows)
	d := drainResult{
		own:   (cpuTime(t, pid) - used) / rows,
		nats:  (natsTime() - natsBefore) / rows,
		mysql: (cpuTime(t, s.mysql.PID()) - mysqlBefore) / rows,
	}
	d.rate = float64(b.rows) / end.Sub(s.await(t, env, b.db, "opening", publisher)).Seconds()
	s.mustHold(t, env, b.events+2)
	return d
}

// drainWithBinlogd measures binlogd. If messages is still nil, it also keeps the published events there, for drainAtTheLimit.
func (s *servers) drainWithBinlogd(t rig.T, b backlog, messages *[]*nats.Msg) (d drainResult) {
	s.trial(t, func(t rig.T, env string) {
		replica := s.binlogd(t, env, b.db, rig.Settings{"source.start": b.start()})
		d = s.measure(t, env, b, 0, func() *rig.Process { replica.Launch(t); return replica.Process })
		if *messages == nil {
			*messages = s.fetch(t, env, b.events+2)
		}
	})
	return d
}

func (b backlog) start() string {
	if b.from.GTIDs == "" {
		return "earliest"
	}
	return b.from.GTIDs
}

// fetch returns an environment's events, with subjects that lack the environment.
func (s *servers) fetch(t rig.T, env string, n int) []*nats.Msg {
	consumer, err := s.js.OrderedConsumer(t.Context(), event.StreamName(env),
		jetstream.OrderedConsumerConfig{FilterSubjects: []string{event.Subjects(env)}})
	check(t, err)
	iter, err := consumer.Messages(jetstream.PullMaxMessages(4096))
	check(t, err)
	defer iter.Stop()
	messages := make([]*nats.Msg, n)
	for i := range messages {
		msg, err := iter.Next(jetstream.NextMaxWait(rig.Patience))
		check(t, err)
		messages[i] = &nats.Msg{Subject: strings.TrimPrefix(msg.Subject(), "binlog."+env), Header: msg.Headers(), Data: msg.Data()}
	}
	return messages
}

// drainAtTheLimit sends ready-made messages as one fast-ingest batch, with no database and no records.
func (s *servers) drainAtTheLimit(t rig.T, b backlog, messages []*nats.Msg) (d drainResult) {
	s.trial(t, func(t rig.T, env string) {
		s.createStream(t, env)
		ready := make([]nats.Msg, len(messages))
		for i, m := range messages {
			m.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.Itoa(i))
			ready[i] = nats.Msg{Subject: "binlog." + env + m.Subject, Header: m.Header, Data: m.Data}
		}
		js, err := jetstream.New(rig.Connect(t, s.natsURL))
		check(t, err)
		batch, err := jetstreamext.NewFastPublisher(js,
			jetstreamext.FastPublishFlowControl{Flow: 1000, MaxOutstandingAcks: 8, AckTimeout: rig.Patience})
		check(t, err)
		// A collection of all these messages would be charged to the run.
		defer pauseCollector()()
		d = s.measure(t, env, b, cpuTime(t, os.Getpid()), func() *rig.Process {
			for i := range ready[:len(ready)-1] {
				_, err := batch.AddMsg(&ready[i])
				check(t, err)
			}
			_, err := batch.CommitMsg(t.Context(), &ready[len(ready)-1])
			check(t, err)
			return nil
		})
	})
	return d
}

func pauseCollector() (resume func()) {
	runtime.GC()
	percent := debug.SetGCPercent(-1)
	return func() { debug.SetGCPercent(percent) }
}

func (s *servers) drainWithCanal(t rig.T, b backlog) (d drainResult) {
	s.trial(t, func(t rig.T, env string) {
		s.createStream(t, env)
		canal := rig.Canal(t, s.mysql, b.from.GTIDs, `^`+b.db+`\.`+selectedTables+`$`, s.natsURL, env)
		d = s.measure(t, env, b, 0, func() *rig.Process { canal.Launch(t); return canal })
	})
	return d
}

// selectedTables is a regular expression for the tables that the workloads publish.
const selectedTables = "(opening|closing|wide|orders[0-9]*)"

// startDebezium gives it the throughput collector and a heap that it need not grow.
func startDebezium(t rig.T) *rig.DebeziumJVM {
	return rig.Debezium(t, "-Xms2g", "-Xmx2g", "-XX:+UseParallelGC")
}

// debeziumTuning has larger batches and a shorter poll than its defaults.
func debeziumTuning(db string) rig.Settings {
	return rig.Settings{
		"database.include.list": db, "table.include.list": db + `\.` + selectedTables,
		"max.batch.size": "4096", "max.queue.size": "16384", "poll.interval.ms": "5", "snapshot.locking.mode": "none",
	}
}

func (s *servers) drainWithDebezium(t rig.T, b backlog, jvm *rig.DebeziumJVM) (d drainResult) {
	s.trial(t, func(t rig.T, env string) {
		s.createStream(t, env)
		d = s.measure(t, env, b, cpuTime(t, jvm.PID()), func() *rig.Process {
			jvm.StartEngine(t, s.mysql, &b.from, s.natsURL, env, debeziumTuning(b.db))
			return jvm.Process
		})
		jvm.StopEngine(t)
	})
	return d
}

// medians reduces the runs of one publisher, figure by figure.
func medians(runs []drainResult) drainResult {
	var rates []float64
	var own, nats, mysql []time.Duration
	for _, d := range runs {
		rates = append(rates, d.rate)
		own = append(own, d.own)
		nats = append(nats, d.nats)
		mysql = append(mysql, d.mysql)
	}
	return drainResult{rate: median(rates), own: median(own), nats: median(nats), mysql: median(mysql)}
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/procfs"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/sink"
)

const (
	// soakName names the environment and its database.
	soakName     = "soak"
	largeRows    = 300_000
	snapshotRows = 200_000
	// maxBacklog is how many changes the writers may be ahead of the count. It bounds the binlog,
	// and keeps the stream's limit from taking events that have not been counted.
	maxBacklog  = 500_000
	streamLimit = "2GB"
	soakTick    = 5 * time.Second
)

// soakRun is three replicas under all the load that they can take.
type soakRun struct {
	*servers
	replicas []*rig.Replica
	// logged is the length of each replica's log when the load began.
	logged []int

	// written counts the committed changes. changes and reads count the stream's events.
	written, changes, reads atomic.Int64
	large, snapshots        atomic.Int64
}

// soak fails if the leader changes or a run ends without an order, though nothing is broken.
func soak(t rig.T, length time.Duration) []table {
	s := startSoak(t)
	before, cpuBefore := s.disturbances(t), cpuTimes(t)
	began := time.Now()
	s.load(t, length)
	took, cpu := time.Since(began), cpuTimes(t)
	if !t.Failed() {
		s.checkCounts(t)
	}

	got := s.disturbances(t)
	handovers, failures := got.handovers-before.handovers, got.failures-before.failures
	reconnects, lateBatches, alarms := s.readLogs(t)
	if handovers > 0 || int64(failures) > min(lateBatches, s.snapshots.Load()) {
		t.Errorf("%.0f changes of leader and %.0f failed runs, though nothing was broken", handovers, failures)
	}
	if len(alarms) > 0 || reconnects > s.snapshots.Load() {
		t.Errorf("%d reconnects for %d orders, though nothing was broken:\n%s", reconnects, s.snapshots.Load(), strings.Join(alarms, ""))
	}
	if s.large.Load() == 0 || s.snapshots.Load() == 0 {
		t.Errorf("the run was too short for a large transaction and a snapshot")
	}
	var peak int64
	for _, r := range s.replicas {
		peak = max(peak, peakMemory(t, r.PID()))
	}
	result := table{
		caption: fmt.Sprintf("Three replicas under full load for %v; %s.", took.Round(time.Second), s.versions(t)),
		header:  []string{"what", "figure"},
	}
	result.add("changes", humanize.Comma(s.changes.Load()))
	result.add("transactions of "+humanize.Comma(largeRows)+" rows", fmt.Sprint(s.large.Load()))
	result.add("snapshots of "+humanize.Comma(snapshotRows)+" rows", fmt.Sprint(s.snapshots.Load()))
	result.add("CPUs busy", percent((cpu.busy-cpuBefore.busy)/(cpu.all-cpuBefore.all)))
	result.add("a replica's peak memory", megabytes(peak))
	result.add("changes of leader", fmt.Sprint(handovers))
	result.add("failed runs", fmt.Sprint(failures))
	result.add("reconnects, of which each snapshot's order causes one", fmt.Sprint(reconnects))
	result.add("failed requests to etcd", fmt.Sprint(got.etcdErrors-before.etcdErrors))
	return []table{result}
}

func startSoak(t rig.T) *soakRun {
	s := &soakRun{servers: startServers(t)}
	s.mysql.Unlogged(t, "CREATE DATABASE "+soakName, "USE "+soakName,
		"CREATE TABLE still "+mixedColumns, "INSERT INTO still "+mixedRows("0", snapshotRows))
	for _, rows := range transactionSizes() {
		s.mysql.Unlogged(t, fmt.Sprintf("CREATE TABLE %s.by%d %s", soakName, rows, mixedColumns))
	}
	env := rig.NewEnv(soakName, s.mysql.URL(), s.etcd.Endpoints(), s.natsURL)
	env.Settings["nats.stream.max_bytes"] = streamLimit
	for _, node := range []string{"a", "b", "c"} {
		r := env.Add(t, node)
		r.SetBinary(rig.CopyBinary(t, rig.Binary(t)))
		r.Start(t)
	}
	s.replicas = env.Replicas
	for _, r := range s.replicas {
		r.AwaitStatus(t, "see three members, one streaming", func(status api.Status) bool {
			return len(status.Members) == len(s.replicas) && status.EnvState == api.Streaming
		})
	}
	for _, r := range s.replicas {
		rig.Eventually(t, r.Name+" to log its state", func() error {
			log := r.Log(t)
			if !strings.Contains(log, "state="+string(r.Status(t).State)) {
				return fmt.Errorf("it has logged %q", log)
			}
			s.logged = append(s.logged, len(log))
			return nil
		})
	}
	s.count(t)
	return s
}

func transactionSizes() []int { return []int{1, 10, 1000, largeRows} }

// count counts the stream's events as they come, since the stream does not keep them all.
func (s *soakRun) count(t rig.T) {
	consumer, err := s.js.OrderedConsumer(t.Context(), event.StreamName(soakName),
		jetstream.OrderedConsumerConfig{FilterSubjects: []string{event.Subjects(soakName)}, HeadersOnly: true})
	check(t, err)
	consuming, err := consumer.Consume(func(msg jetstream.Msg) {
		if strings.HasSuffix(msg.Subject(), "."+event.Read) {
			s.reads.Add(1)
		} else {
			s.changes.Add(1)
		}
	}, jetstream.PullMaxMessages(10_000))
	check(t, err)
	t.Cleanup(consuming.Stop)
}

// load writes and takes snapshots until the time is up or something fails. What has begun by then is finished.
func (s *soakRun) load(t rig.T, length time.Duration) {
	running, stop := context.WithTimeout(t.Context(), length)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	for _, rows := range transactionSizes() {
		wg.Go(func() { s.churn(running, t, rows) })
	}
	wg.Go(func() {
		for running.Err() == nil {
			s.takeSnapshot(t)
		}
	})

	began := time.Now()
	var files []binlogFile
	for tick := 1; wait.For(running, soakTick) && !t.Failed(); tick++ {
		files = s.purge(t, files)
		if _, _, alarms := s.readLogs(t); len(alarms) > 0 {
			return
		}
		if tick%int(time.Minute/soakTick) == 0 {
			fmt.Printf("after %v: %s changes, %d snapshots, %d binlog files\n",
				time.Since(began).Round(time.Second), humanize.Comma(s.changes.Load()), s.snapshots.Load(), len(files))
		}
	}
}

// churn fills a table in one transaction and empties it in the next, while running lasts.
func (s *soakRun) churn(running context.Context, t rig.T, rows int) {
	table := fmt.Sprintf("%s.by%d", soakName, rows)
	statements := []string{"INSERT INTO " + table + " " + mixedRows("0", rows), "DELETE FROM " + table}
	pool := s.mysql.Open(t, "")
	for i := 0; running.Err() == nil; {
		if s.written.Load()-s.changes.Load() > maxBacklog {
			wait.For(running, 20*time.Millisecond)
			continue
		}
		_, err := pool.ExecContext(t.Context(), statements[i%2])
		check(t, err)
		i++
		s.written.Add(int64(rows))
		if rows == largeRows {
			s.large.Add(1)
		}
	}
}

// takeSnapshot returns once all of a new snapshot's rows have been counted.
func (s *soakRun) takeSnapshot(t rig.T) {
	r := s.replicas[s.snapshots.Load()%int64(len(s.replicas))]
	code, body := r.Request(t, http.MethodPost, "/v1/snapshots", `{"tables": ["`+soakName+`.still"]}`)
	var snapshot api.Snapshot
	if err := json.Unmarshal(body, &snapshot); err != nil || snapshot.ID == "" {
		t.Fatalf("%s answers a request for a snapshot with %d: %s", r.Name, code, body)
	}
	s.awaitCount(t, "rows of snapshots", &s.reads, (s.snapshots.Load()+1)*snapshotRows)
	s.snapshots.Add(1)
}

// awaitCount waits for as long as any events keep coming.
func (s *soakRun) awaitCount(t rig.T, what string, count *atomic.Int64, want int64) {
	all := func() int64 { return s.changes.Load() + s.reads.Load() }
	for count.Load() < want {
		seen := all()
		rig.Eventually(t, fmt.Sprint(want, " ", what), func() error {
			if n := count.Load(); n < want && all() == seen {
				return fmt.Errorf("%d have come", n)
			}
			return nil
		})
		pause(t, 100*time.Millisecond)
	}
}

// binlogFile is a file, and the changes that were written before it.
type binlogFile struct {
	name   string
	before int64
}

// purge begins a new binlog file, and removes those that have been counted but for the last two, which a reconnect looks at.
func (s *soakRun) purge(t rig.T, files []binlogFile) []binlogFile {
	files = append(files, binlogFile{name: s.mysql.Rotate(t).File, before: s.written.Load()})
	for len(files) > 3 && files[3].before <= s.changes.Load() {
		files = files[1:]
		s.mysql.Exec(t, "PURGE BINARY LOGS TO '"+files[0].name+"'")
	}
	return files
}

// checkCounts waits for the backlog, and for one more row that shows that no surplus is still to come.
func (s *soakRun) checkCounts(t rig.T) {
	s.awaitCount(t, "changes", &s.changes, s.written.Load())
	s.mysql.Exec(t, fmt.Sprintf("INSERT INTO %s.still (id) VALUES (0)", soakName))
	rig.NewStream(t, s.js.Conn(), soakName).AwaitLast(t, soakName, "still", event.Insert, func(event.Event) bool { return true })
	s.awaitCount(t, "changes", &s.changes, s.written.Add(1))
	changes, reads := s.written.Load(), s.snapshots.Load()*snapshotRows
	if s.changes.Load() != changes || s.reads.Load() != reads {
		t.Errorf("%d changes and %d rows of snapshots are due, but the stream had %d and %d", changes, reads, s.changes.Load(), s.reads.Load())
	}
}

// readLogs counts the runs that began under load. An alarm is a line about a state or a decision that no order explains.
func (s *soakRun) readLogs(t rig.T) (reconnects, lateBatches int64, alarms []string) {
	for i, r := range s.replicas {
		for line := range strings.Lines(r.Log(t)[s.logged[i]:]) {
			switch {
			case !strings.HasSuffix(line, "\n"): // it is still being written
			case strings.HasSuffix(line, " state="+string(api.Connecting)+"\n"):
				reconnects++
			case strings.HasSuffix(line, " state="+string(api.Streaming)+"\n"), strings.Contains(line, `because="there are new orders"`):
			case strings.Contains(line, sink.ErrFenced.Error()):
				// A drain that takes over nats.timeout is cut short, and its last batch can arrive during the next run.
				lateBatches++
			case strings.Contains(line, "msg=state "), strings.Contains(line, " because="):
				alarms = append(alarms, line)
			}
		}
	}
	return reconnects, lateBatches, alarms
}

// disturbances is what the replicas' counters say.
type disturbances struct{ handovers, failures, etcdErrors float64 }

func (s *soakRun) disturbances(t rig.T) (d disturbances) {
	for _, r := range s.replicas {
		m := r.Metrics(t)
		etcd := m.Sum("binlogd_errors_total", "component=etcd")
		d.handovers = max(d.handovers, m.Sum("binlogd_leader_changes_total"))
		d.failures += m.Sum("binlogd_errors_total") - etcd
		d.etcdErrors += etcd
	}
	return d
}

// cpuSeconds is the time of all the machine's CPUs.
type cpuSeconds struct{ busy, all float64 }

func cpuTimes(t rig.T) cpuSeconds {
	fs, err := procfs.NewDefaultFS()
	check(t, err)
	stat, err := fs.Stat()
	check(t, err)
	c := stat.CPUTotal
	busy := c.User + c.Nice + c.System + c.IRQ + c.SoftIRQ + c.Steal
	return cpuSeconds{busy: busy, all: busy + c.Idle + c.Iowait}
}

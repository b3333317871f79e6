package main

import (
	"fmt"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/procfs"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// servers holds the servers on which a suite runs.
type servers struct {
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
	// natsURL is how publishers reach nats, which may be through a proxy.
	natsURL string
	js      jetstream.JetStream
	names   int
}

func startServers(t rig.T) *servers {
	s := &servers{
		mysql: rig.MySQL(t, "--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=1G",
			"--table-open-cache=8000", "--table-definition-cache=8000"),
		etcd: rig.Etcd(t),
	}
	s.use(t, rig.NATS(t))
	createNumbers(t, s.mysql)
	return s
}

func (s *servers) use(t rig.T, nats *rig.NATSServers) {
	s.nats = nats
	s.natsURL = nats.URL()
	s.js = nats.JetStream(t)
}

func (s *servers) name(prefix string) string {
	s.names++
	return fmt.Sprint(prefix, s.names)
}

func (s *servers) versions(t rig.T) string {
	return fmt.Sprintf("MySQL %s, NATS %s", s.mysql.Value(t, "SELECT VERSION()"), s.js.Conn().ConnectedServerVersion())
}

// settle keeps what was written before from being flushed during a measurement.
func (s *servers) settle(t rig.T) {
	s.mysql.Exec(t, "SET GLOBAL innodb_max_dirty_pages_pct_lwm = 0, GLOBAL innodb_max_dirty_pages_pct = 0, "+
		"GLOBAL innodb_io_capacity_max = 40000, GLOBAL innodb_io_capacity = 20000")
	rig.Eventually(t, "MySQL to flush its pages", func() error {
		const query = "SELECT VARIABLE_VALUE FROM performance_schema.global_status WHERE VARIABLE_NAME = 'Innodb_buffer_pool_pages_dirty'"
		if n := s.mysql.Value(t, query); n != "0" {
			return fmt.Errorf("%s are dirty", n)
		}
		return nil
	})
	s.mysql.Exec(t, "SET GLOBAL innodb_max_dirty_pages_pct = DEFAULT, GLOBAL innodb_max_dirty_pages_pct_lwm = DEFAULT, "+
		"GLOBAL innodb_io_capacity = DEFAULT")
	syscall.Sync()
}

// trial runs f with a new environment, whose processes and stream end with it.
func (s *servers) trial(t rig.T, f func(t rig.T, env string)) {
	env := s.name("bench")
	check(t, rig.Run(t.Context(), func(t rig.T) { f(t, env) }))
	check(t, s.js.DeleteStream(t.Context(), event.StreamName(env)))
}

// createStream makes the stream for a publisher that, unlike binlogd, does not make its own.
func (s *servers) createStream(t rig.T, env string) {
	_, err := s.js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: event.StreamName(env), Subjects: []string{event.Subjects(env)},
		Replicas: len(s.nats.Nodes), MaxAge: 72 * time.Hour, AllowBatchPublish: true,
	})
	check(t, err)
}

// binlogd prepares a replica with default settings for a database.
func (s *servers) binlogd(t rig.T, env, db string, settings rig.Settings) *rig.Replica {
	e := rig.NewEnv(env, s.mysql.URL(), s.etcd.Endpoints(), s.natsURL)
	return e.Add(t, "a", rig.Settings{"tables.include": db + ".*", "tables.exclude": db + ".skip*"}, settings)
}

// await returns when the stream took its latest event of a table. It polls slowly, so as not to disturb the measurement.
func (s *servers) await(t rig.T, env, db, table string, publisher *rig.Process) time.Time {
	const limit = 10 * time.Minute
	subject := event.Subject(env, db, table, "*")
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for began := time.Now(); ; <-ticker.C {
		stream, err := s.js.Stream(t.Context(), event.StreamName(env))
		if err == nil {
			var msg *jetstream.RawStreamMsg
			msg, err = stream.GetLastMsgForSubject(t.Context(), subject)
			if err == nil {
				return msg.Time
			}
		}
		if time.Since(began) > limit || t.Context().Err() != nil || publisher != nil && !publisher.Running() {
			t.Fatalf("no event came on %s: %v", subject, err)
		}
	}
}

func (s *servers) mustHold(t rig.T, env string, events int) {
	if got := rig.NewStream(t, s.js.Conn(), env).Count(t); got != events {
		t.Fatalf("the stream holds %d events, not %d", got, events)
	}
}

func check(t rig.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// cpuTime is what a process has used so far. Like peakMemory, it needs Linux.
func cpuTime(t rig.T, pid int) time.Duration {
	proc, err := procfs.NewProc(pid)
	check(t, err)
	stat, err := proc.Stat()
	check(t, err)
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

func peakMemory(t rig.T, pid int) int64 {
	proc, err := procfs.NewProc(pid)
	check(t, err)
	status, err := proc.NewStatus()
	check(t, err)
	return int64(status.VmHWM)
}

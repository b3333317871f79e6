package definitions

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/testbed/rig/sqlgen"
	"github.com/binlogd/binlogd/pkg/event"
)

var (
	seed       = flag.Uint64("seed", 1, "the seed of TestRandomDDL's statements")
	statements = flag.Int("statements", 150, "how many statements the server must accept in TestRandomDDL")
	serverFlag = flag.String("server-flags", "", "further flags for TestRandomDDL's server")
	mostFaults = flag.Int("faults", 10, "how many faults end TestRandomDDL")
)

// TestRandomDDL runs random DDL and rows, and then has the binary read the one binlog with and without its row metadata.
// MySQL 5.7 has none, so there the events are compared with what SELECT gave at the time.
func TestRandomDDL(t *testing.T) {
	t.Parallel()
	quick := []string{"--performance-schema=OFF", "--innodb-stats-persistent=OFF", "--loose-innodb-log-writer-threads=OFF"}
	r := newRandomRun(t, serverWithMetadata(t, append(quick, strings.Fields(*serverFlag)...)...))
	t.Logf("seed %d on %s", *seed, r.server.Value(t, "SELECT VERSION()"))

	r.advance(t, *statements/4)
	late := r.startLate(t)
	r.advance(t, *statements)
	r.server.Exec(t, "CREATE DATABASE "+lastDatabase)
	r.requireVariety(t)
	if t.Failed() {
		return
	}

	want := r.reader(t, nil, "earliest").all(t)
	if r.server.Is57() {
		r.compareWithSelect(t, want)
	} else {
		for _, kept := range [][]byte{noLog, minimal} {
			r.reader(t, newStripper(t, r.server, kept), "earliest").expect(t, want)
		}
	}
	late.expect(t, want[slices.IndexFunc(want, func(m rig.Message) bool { return m.DB == lateDatabase }):])
	t.Logf("%d events compared", len(want))
}

// These databases are created to mark places in the binlog.
const (
	lateDatabase = "late"
	lastDatabase = "last"
)

// randomRun is a workload on a server of its own.
type randomRun struct {
	*sqlgen.Workload
	server   *rig.MySQLServer
	follower *follower
	faults   int
	// written and refused count the attempts to give a table rows.
	written, refused int
	// selected has an entry for each row of the table checks.selected.
	selected []selection
}

// selection is what the server said of a table just after it was given rows.
type selection struct {
	table event.Table
	rows  []rig.Row
	key   []string
	// garbled is set if SELECT does not show the labels of the rows.
	garbled bool
	history string
}

func newRandomRun(t *testing.T, server *rig.MySQLServer) *randomRun {
	r := &randomRun{server: server, follower: newFollower(t, server)}
	server.Exec(t, "CREATE DATABASE checks", "CREATE TABLE checks.selected (n INT PRIMARY KEY)")
	r.Workload = sqlgen.NewWorkload(t, server, "w", *seed)
	r.CutsLabels = func(table event.Table) bool { return r.follower.cutsLabels(t, table) }
	return r
}

func (r *randomRun) advance(t *testing.T, accepted int) {
	for r.Accepted < accepted {
		for _, table := range r.Step() {
			r.write(t, table)
		}
	}
	// A statement must also leave alone the tables that it does not name.
	for _, table := range r.Tables() {
		r.write(t, table)
	}
}

func (r *randomRun) write(t *testing.T, table event.Table) {
	r.follower.catchUp(t)
	if r.Fill(table) {
		r.written++
	} else {
		r.refused++
		return
	}
	if err := r.follower.check(t, table); err != nil {
		r.fail(t, "after %d statements, table %q of %q %v\nIts last statements, as sent:\n%s",
			r.Accepted, table.Table, table.DB, err, r.History(table, 3))
	}
	if r.server.Is57() {
		rows := r.server.SelectTable(t, table.DB, table.Table)
		r.selected = append(r.selected, selection{table, rows, r.key(t, table), r.follower.garbled(table), r.History(table, 2)})
		r.server.Exec(t, fmt.Sprintf("INSERT INTO checks.selected VALUES (%d)", len(r.selected)))
	}
	if r.written%4 == 0 {
		r.Update(table)
	}
}

// key returns the sorted columns of a table's primary key, or of the unique one that stands in for it.
func (r *randomRun) key(t *testing.T, table event.Table) []string {
	var key []string
	for _, c := range r.server.Rows(t, "SHOW COLUMNS FROM "+sqlgen.Quote(table.DB)+"."+sqlgen.Quote(table.Table)) {
		if c["Key"] == "PRI" {
			key = append(key, c["Field"])
		}
	}
	slices.Sort(key)
	return key
}

func (r *randomRun) fail(t *testing.T, format string, args ...any) {
	t.Helper()
	t.Errorf("seed %d: %s", *seed, fmt.Sprintf(format, args...))
	r.faults++
	if r.faults == *mostFaults {
		t.FailNow()
	}
}

// requireVariety fails a run in which the server refused so much that it proves little.
func (r *randomRun) requireVariety(t *testing.T) {
	rejected := 0
	for _, n := range r.Rejected {
		rejected += n
	}
	t.Logf("%d statements accepted and %d rejected; tables were given rows %d times, and refused them %d times",
		r.Accepted, rejected, r.written, r.refused)
	if rejected > r.Accepted/3 || r.refused > r.written/10 {
		t.Errorf("the server has refused too much. Its errors, and how often: %v", r.Rejected)
	}
}

// startLate has an environment make its first start now, so that it must take the tables from the catalogue, and stops it.
func (r *randomRun) startLate(t *testing.T) *reader {
	for _, table := range r.Tables() {
		name := sqlgen.Quote(table.DB) + "." + sqlgen.Quote(table.Table)
		// The catalogue shows '?' for what it cannot show of a label, and binlogd rightly halts at such a table.
		shown := r.server.Rows(t, "SHOW COLUMNS FROM "+name)
		if r.CutsLabels(table) || slices.ContainsFunc(shown, func(c map[string]string) bool { return strings.Contains(c["Type"], "?") }) {
			r.server.Exec(t, "SET foreign_key_checks = 0", "DROP TABLE "+name, "CREATE TABLE "+name+" (c1 INT)")
		}
	}
	late := r.reader(t, newStripper(t, r.server, noLog), "latest")
	late.Start(t)
	late.Await(t, api.Streaming)
	late.Stop(t)
	r.server.Exec(t, "CREATE DATABASE "+lateDatabase)
	return late
}

// reader is an environment that reads the run's binlog.
type reader struct {
	*rig.Replica
	run *randomRun
	env string
	// through is nil if it reads the server directly.
	through *proxy
}

func (r *randomRun) reader(t *testing.T, through *proxy, start string) *reader {
	url := r.server.URL()
	if through != nil {
		url = through.url
	}
	env := rig.NewEnv(uniqueName("random"), url, etcd.Endpoints(), nats.URL())
	replica := env.Add(t, "a", rig.Settings{"source.start": start, "etcd.lease_ttl": rig.LongLease})
	return &reader{Replica: replica, run: r, env: env.Name, through: through}
}

// all starts the reader and returns its events. It fails if the reader halts.
func (r *reader) all(t *testing.T) []rig.Message {
	r.Start(t)
	defer r.Stop(t)
	return rig.NewStream(t, nats.Conn(t), r.env).Cursor(t, r.Replica).Until(t, func(m rig.Message) bool { return m.DB == lastDatabase })
}

func (r *reader) expect(t *testing.T, want []rig.Message) {
	got := r.all(t)
	if len(got) != len(want) {
		i := 0
		for i < min(len(got), len(want))-1 && got[i].ID == want[i].ID {
			i++
		}
		t.Fatalf("seed %d: %s has published %d events, want %d. They part at\n got %.1000s\nwant %.1000s",
			*seed, r.Name, len(got), len(want), got[i].Data, want[i].Data)
	}
	lastDDL := map[event.Table]string{}
	for i, w := range want {
		table := event.Table{DB: w.DB, Table: w.Table}
		if w.Op == event.DDL {
			lastDDL[table] = w.SQL
		}
		if !bytes.Equal(got[i].Data, w.Data) {
			r.run.fail(t, "%s differs after %s\n got %.3000s\nwant %.3000s", r.Name, lastDDL[table], got[i].Data, w.Data)
		}
	}
	if !r.run.server.Is57() && r.through.changed.Load() == 0 {
		t.Errorf("%s has read no table map without its metadata", r.Name)
	}
}

// compareWithSelect holds the last inserts before each row of checks.selected to what the server said at that time.
func (r *randomRun) compareWithSelect(t *testing.T, messages []rig.Message) {
	inserts := map[event.Table][]rig.Message{}
	left := r.selected
	for _, m := range messages {
		table := event.Table{DB: m.DB, Table: m.Table}
		if m.Op == event.Insert && m.DB != "checks" {
			inserts[table] = append(inserts[table], m)
		} else if m.Op == event.Insert {
			s := left[0]
			left = left[1:]
			if err := s.compare(inserts[s.table]); err != nil {
				r.fail(t, "check %s: %v\n%s", m.After, err, s.history)
			}
			clear(inserts)
		}
	}
	if len(left) > 0 {
		t.Errorf("%d of %d checks are not in the stream", len(left), len(r.selected))
	}
}

func (s selection) compare(inserts []rig.Message) error {
	var mirror rig.Mirror
	for _, m := range inserts[max(0, len(inserts)-len(s.rows)):] {
		var key map[string]json.RawMessage
		if m.Key != nil {
			if err := json.Unmarshal(m.Key, &key); err != nil {
				return err
			}
		}
		if !slices.Equal(slices.Sorted(maps.Keys(key)), s.key) {
			return fmt.Errorf("the key should be %q in %.3000s", s.key, m.Data)
		}
		if s.garbled {
			continue
		}
		if err := mirror.Apply(m.Event); err != nil {
			return fmt.Errorf("%w in %.3000s", err, m.Data)
		}
	}
	if s.garbled {
		return nil
	}
	err := mirror.Compare(rig.Tables{s.table: s.rows})
	for _, m := range inserts[max(0, len(inserts)-len(s.rows)):] {
		if err != nil {
			err = fmt.Errorf("%w\nafter %.3000s", err, m.After)
		}
	}
	return err
}

//go:build interop

// Package libraries runs the Go library and the Java library through the same scenarios, against the built binary.
// Each runs in a driver, which passes every call on to the test. So the test decides when a handler fails, and how
// long it takes.
package libraries

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

// What the tests share.
var (
	mysql    *rig.MySQLServer
	etcd     *rig.EtcdServers
	goDriver string
	envCount atomic.Int64

	javaDriver struct {
		sync.Mutex
		classPath string
	}
)

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		mysql = rig.MySQL(t, "--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0")
		etcd = rig.Etcd(t)
		goDriver = rig.BuildFiles(t, "", "test/libraries/driver/main.go", "test/libraries/driver/tables.go")
	})
}

type library string

const (
	golang library = "go"
	java   library = "java"
)

// command returns what starts the library's driver. Java's is built at its first use.
func (l library) command(t *testing.T) []string {
	if l == golang {
		return []string{goDriver}
	}
	javaDriver.Lock()
	defer javaDriver.Unlock()
	if javaDriver.classPath == "" {
		javaDriver.classPath = rig.JavaDriver(t)
	}
	return []string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData",
		"-Duser.timezone=Asia/Shanghai", // no value may depend on it
		"-cp", javaDriver.classPath, "io.github.binlogd.driver.Driver"}
}

// eachLibrary runs a scenario for the libraries, in parallel.
func eachLibrary(t *testing.T, scenario func(*testing.T, library)) {
	t.Parallel()
	for _, l := range []library{golang, java} {
		t.Run(string(l), func(t *testing.T) {
			t.Parallel()
			l.command(t) // so that no instance waits for the build
			scenario(t, l)
		})
	}
}

// eachPair runs a scenario of two instances for each library, and for the two together in both orders.
func eachPair(t *testing.T, scenario func(t *testing.T, first, second library)) {
	t.Parallel()
	for _, pair := range [][]library{{golang, golang}, {java, java}, {golang, java}, {java, golang}} {
		name := string(pair[0])
		if pair[0] != pair[1] {
			name += " then " + string(pair[1])
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pair[0].command(t)
			pair[1].command(t)
			scenario(t, pair[0], pair[1])
		})
	}
}

const (
	// longAckWait is for scenarios in which no instance may lose its turn, however busy the machine is.
	longAckWait  = time.Minute
	shortAckWait = 2 * time.Second
	durableName  = "service"
	rowColumns   = "(id BIGINT PRIMARY KEY, note LONGTEXT NOT NULL)"
)

// fixture is an environment with a NATS of its own. It selects the database of its own name, which has the tables t and u.
type fixture struct {
	*service
	*rig.Env
	replica *rig.Replica
	nats    *rig.NATSServers
	js      jetstream.JetStream
	stream  *rig.Stream
	// config is that of the instances that start from now on.
	config wire.Config
}

// newFixture has binlogd streaming, and gives instances the manual's permissions and no others.
func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := prepare(t)
	f.publish(t)
	return f
}

// prepare is newFixture without publish.
func prepare(t *testing.T) *fixture {
	t.Helper()
	name := newName()
	servers := rig.NATS(t, rig.NATSUsers(t, name, ""))
	t.Cleanup(func() { servers.RequireNoRefusal(t) })
	return prepareOn(t, name, servers)
}

func newName() string { return fmt.Sprint("db", envCount.Add(1)) }

func prepareOn(t *testing.T, name string, servers *rig.NATSServers) *fixture {
	t.Helper()
	f := &fixture{
		service: newService(t), Env: rig.NewEnv(name, mysql.URL(), etcd.Endpoints(), servers.URL()),
		nats: servers, js: servers.JetStream(t),
	}
	f.stream = rig.NewStream(t, f.js.Conn(), name)
	f.Plain = true
	f.Settings["tables.include"] = name + ".*"
	f.Settings["etcd.lease_ttl"] = rig.LongLease
	f.config = wire.Config{Test: f.addr, NATS: consumerURL(servers), Env: name, Name: durableName, AckWaitMillis: longAckWait.Milliseconds()}
	mysql.Exec(t, "CREATE DATABASE "+name)
	f.exec(t, "CREATE TABLE t "+rowColumns, "CREATE TABLE u "+rowColumns)
	return f
}

func consumerURL(servers *rig.NATSServers) string {
	return "nats://consumer:x@" + servers.Nodes[0].Addr
}

// publish starts binlogd.
func (f *fixture) publish(t *testing.T) {
	t.Helper()
	f.replica = f.Start(t, "a")
	f.replica.Await(t, api.Streaming)
}

// expectTakeovers shortens the ack wait. Calls that have succeeded may then come again.
func (f *fixture) expectTakeovers(ackWait time.Duration) {
	f.config.AckWaitMillis = ackWait.Milliseconds()
	f.allowRepeats = true
}

func (f *fixture) exec(t *testing.T, statements ...string) {
	t.Helper()
	mysql.Exec(t, append([]string{"USE " + f.Name}, statements...)...)
}

// insert commits each row by itself, with the note x. It returns once the stream has them, with the last one's sequence.
func (f *fixture) insert(t *testing.T, table string, ids ...int) uint64 {
	t.Helper()
	for _, id := range ids {
		f.exec(t, fmt.Sprintf("INSERT %s VALUES (%d, 'x')", table, id))
	}
	key := fmt.Sprintf(`{"id":%d}`, ids[len(ids)-1])
	f.stream.AwaitLast(t, f.Name, table, event.Insert, func(e event.Event) bool { return string(e.Key) == key })
	last, err := f.stored(t).GetLastMsgForSubject(t.Context(), event.Subject(f.Name, f.Name, table, event.Insert))
	check(t, err)
	return last.Sequence
}

// fill returns an INSERT of the rows 1 to count, in order and with the note x.
func fill(table string, count int) string {
	return "INSERT " + table + " (id, note) SELECT n, 'x' FROM " + rig.Numbers(count) + " ORDER BY n"
}

// inserted describes the changes of fill.
func inserted(table string, count int) (changes []string) {
	for id := range count {
		changes = append(changes, fmt.Sprintf("insert %s %d=x", table, id+1))
	}
	return changes
}

func (f *fixture) stored(t *testing.T) jetstream.Stream {
	t.Helper()
	stream, err := f.js.Stream(t.Context(), event.StreamName(f.Name))
	check(t, err)
	return stream
}

func (f *fixture) awaitDurable(t *testing.T, what string, ok func(*jetstream.ConsumerInfo) bool) (info *jetstream.ConsumerInfo) {
	t.Helper()
	f.eventually(t, "the durable to "+what, func() error {
		durable, err := f.js.Consumer(t.Context(), event.StreamName(f.Name), f.config.Name)
		if err != nil {
			return err
		}
		info = durable.CachedInfo()
		if !ok(info) {
			return fmt.Errorf("%d pulls wait, %d messages are in hand and %d to come; its metadata is %v",
				info.NumWaiting, info.NumAckPending, info.NumPending, info.Config.Metadata)
		}
		return nil
	})
	return info
}

// awaitPull waits for an idle instance. While one is in a call, that is another.
func (f *fixture) awaitPull(t *testing.T) *jetstream.ConsumerInfo {
	t.Helper()
	return f.awaitDurable(t, "be asked for a message", func(c *jetstream.ConsumerInfo) bool { return c.NumWaiting > 0 })
}

// awaitDone waits until the durable has passed all that the stream holds, and requires that no call was left to answer.
func (f *fixture) awaitDone(t *testing.T) {
	t.Helper()
	f.awaitDurable(t, "pass all messages", func(c *jetstream.ConsumerInfo) bool {
		f.requireQuiet(t)
		return rig.IsCaughtUp(c)
	})
}

// on describes a subscription to tables of the fixture's database.
func (f *fixture) on(kind string, tables ...string) wire.Subscription {
	s := wire.Subscription{Kind: kind}
	for _, table := range tables {
		s.Patterns = append(s.Patterns, f.Name+"."+table)
	}
	return s
}

// instance is a running driver.
type instance struct {
	*rig.Process
	// mayEnd is set once its end would be no surprise.
	mayEnd bool
}

func (f *fixture) start(t *testing.T, l library, subscriptions ...wire.Subscription) *instance {
	t.Helper()
	config := f.config
	config.Instance, config.Subscriptions = fmt.Sprint(l, " ", len(f.instances)+1), subscriptions
	text, err := json.Marshal(config)
	check(t, err)
	command := l.command(t)
	in := &instance{Process: rig.Program(t, config.Instance, nil, command[0], append(command[1:], rig.WriteFile(t, string(text)))...)}
	f.instances = append(f.instances, in)
	return in
}

func (in *instance) stop(t *testing.T) {
	t.Helper()
	in.mayEnd = true
	if code := in.Stop(t); code != 0 {
		t.Fatalf("%s exits with %d on SIGTERM", in.Name, code)
	}
}

func (in *instance) kill(t *testing.T) {
	t.Helper()
	in.mayEnd = true
	in.Kill(t)
}

// awaitFailure requires that the library stops without another call, and that it gives a reason with one of the phrases.
func (f *fixture) awaitFailure(t *testing.T, in *instance, phrases ...string) (failure wire.Failure) {
	t.Helper()
	in.mayEnd = true
	f.eventually(t, in.Name+" to fail", func() error {
		f.requireQuiet(t)
		if in.Running() {
			return errors.New("it runs")
		}
		return nil
	})
	code := in.Wait(t)
	_, rest, found := strings.Cut("\n"+in.Log(t), "\n"+wire.FailurePrefix)
	if !found {
		t.Fatalf("%s exits with %d, and not for a failure of the library", in.Name, code)
	}
	check(t, json.NewDecoder(strings.NewReader(rest)).Decode(&failure))
	if len(phrases) > 0 && !slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(failure.Text, p) }) {
		t.Fatalf("%s fails with %q, which has none of %q", in.Name, failure.Text, phrases)
	}
	return failure
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireSame(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("number %d of %s is %q, want %q", i+1, what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("there are %d of %s, want %d", len(got), what, len(want))
	}
}

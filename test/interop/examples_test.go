//go:build interop

// Package interop runs the consumers in examples/ against the built binary.
package interop

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	envName   = "interop"
	beyond53  = "9007199254740993"
	maxUint64 = "18446744073709551615"
	chinese   = "订单已付款🧾"
	// largeRepeats of chinese take about 6 MiB, which meets flow control, and put characters across the object's chunks.
	largeRepeats = 330_000
)

type example struct {
	name string
	// install also runs the linter and the type checker. It does its work once.
	install func() error
	// command has DIR for the example's directory.
	command []string
}

var examples = []example{
	newExample("node", "npm ci --no-audit --no-fund && npm run check", "node", "DIR/main.js"),
	newExample("python", "python3 -m venv .venv && . .venv/bin/activate && pip install --quiet -r requirements-dev.txt && "+
		"ruff check && ruff format --check && mypy", "DIR/.venv/bin/python", "DIR/main.py"),
}

// newExample has sh run the script in the example's directory.
func newExample(name, script string, command ...string) example {
	return example{name: name, command: command, install: sync.OnceValue(func() error {
		sh := exec.Command("sh", "-c", script) // no context: it serves several tests
		sh.Dir = filepath.Join("../../examples", name)
		if out, err := sh.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", script, err, out)
		}
		return nil
	})}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	servers := rig.NATS(t, rig.NATSUsers(t, envName, ""))
	testExamples(t, servers, servers, "")
}

func TestExamplesOnALeafNodeWithNewAcks(t *testing.T) {
	t.Parallel()
	hub, leaf := rig.NATSLeaf(t, rig.NATSUsers(t, envName, rig.HubDomain), rig.NATSNewAcks)
	testExamples(t, hub, leaf, rig.HubDomain)
}

// testExamples keeps the stream on servers. The examples log in to entry, with the manual's permissions.
func testExamples(t *testing.T, servers, entry *rig.NATSServers, domain string) {
	publish(t, servers)
	defer entry.RequireNoRefusal(t)
	// The examples mostly wait, so all run at once whatever -parallel says.
	var wg sync.WaitGroup
	for _, e := range examples {
		wg.Go(func() { t.Run(e.name, func(t *testing.T) { testExample(t, e, servers, entry, domain) }) })
	}
	wg.Wait()
}

// publish fills the stream with the changes that testExample expects.
func publish(t *testing.T, servers *rig.NATSServers) {
	mysql := rig.MySQL(t)
	mysql.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.other (id INT PRIMARY KEY)",
		"CREATE TABLE shop.orders (id BIGINT UNSIGNED PRIMARY KEY, total DECIMAL(10,2), note LONGTEXT) CHARSET utf8mb4",
		"INSERT shop.orders VALUES (1, 1, 'old')")
	replica := rig.NewEnv(envName, mysql.URL(), rig.Etcd(t).Endpoints(), servers.URL()).Start(t, "a", rig.Settings{"source.start": "snapshot"})
	stream := rig.NewStream(t, servers.Conn(t), envName)
	replica.AwaitStatus(t, "the snapshot to end", func(s api.Status) bool { return len(s.Snapshots) == 1 && s.Snapshots[0].State == api.Done })

	mysql.Exec(t, "USE shop",
		"INSERT orders VALUES ("+beyond53+", 19.9, '"+chinese+"')",
		"UPDATE orders SET note = 'fails' WHERE id = "+beyond53,
		"INSERT other VALUES (1)",
		"UPDATE orders SET note = 'slow' WHERE id = "+beyond53,
		"ALTER TABLE orders ADD added INT",
		"UPDATE orders SET id = id - 1 WHERE id = "+beyond53,
		fmt.Sprintf("INSERT orders VALUES (%s, 2, REPEAT('%s', %d), 0)", maxUint64, chinese, largeRepeats),
		"DELETE FROM orders WHERE id = "+maxUint64,
		"INSERT orders VALUES (2, 2, 'stopping', 0)",
		"TRUNCATE orders")
	if large := stream.Read(t, 11)[7]; large.Object == nil {
		t.Fatalf("the large row is not in the object store: %.200s", large.Data)
	}

	replica.Stop(t)
	replica.Set(rig.Settings{"nats.bigint_as_string": "true"})
	replica.Start(t)
	replica.Await(t, api.Streaming)
	mysql.Exec(t, "INSERT shop.orders VALUES ("+maxUint64+", 3, 'quoted', 0)")
	stream.AwaitLast(t, "shop", "orders", event.Insert,
		func(e event.Event) bool { return strings.Contains(string(e.After), `"`+maxUint64+`"`) })
}

func testExample(t *testing.T, e example, servers, entry *rig.NATSServers, domain string) {
	index := newIndex(t)
	proxy := rig.NewProxy(t, strings.TrimPrefix(entry.URL(), "nats://"))
	env := []string{"NATS_URL=nats://consumer:x@" + proxy.Addr, "NATS_DOMAIN=" + domain, "INDEX_URL=" + index.url}
	instances := []*rig.Process{e.start(t, env...), e.start(t, env...)}

	index.accept(t, putRead("1", "1.00", "old"), put(beyond53, "19.90", chinese))
	consumer, err := servers.JetStream(t).Consumer(t.Context(), event.StreamName(envName), "orders-"+e.name)
	check(t, err)

	// A failed change comes again before any other, although an idle instance is asking for one.
	for range 2 {
		answer := index.hold(t, put(beyond53, "19.90", "fails"))
		awaitIdleInstance(t, consumer)
		answer <- http.StatusInternalServerError
	}
	index.accept(t, put(beyond53, "19.90", "fails"))

	// A slow handler keeps its change, even through a lost connection.
	answer := index.hold(t, put(beyond53, "19.90", "slow"))
	proxy.Cut()
	outlastAckWait(t, servers, consumer)
	awaitIdleInstance(t, consumer)
	index.requireQuiet(t)
	answer <- http.StatusNoContent

	// As doubles, the old key and the new one are equal.
	index.accept(t, "DELETE /orders/"+beyond53, put("9007199254740992", "19.90", "slow"),
		put(maxUint64, "2.00", strings.Repeat(chinese, largeRepeats)))
	index.hold(t, "DELETE /orders/"+maxUint64) <- http.StatusNotFound

	// On a signal the idle instance ends, and the busy one first finishes its change.
	answer = index.hold(t, put("2", "2.00", "stopping"))
	for _, p := range instances {
		p.ExpectExit()
		check(t, syscall.Kill(p.PID(), syscall.SIGTERM))
		awaitLog(t, p, 0, "stopping after the change in hand")
	}
	rig.Eventually(t, "the idle instance to end", func() error {
		if instances[0].Running() && instances[1].Running() {
			return errors.New("both run")
		}
		return nil
	})
	answer <- http.StatusNoContent
	for _, p := range instances {
		if code := p.Wait(t); code != 0 {
			t.Errorf("%s exits with %d, want 0", p.Name, code)
		}
	}
	index.requireQuiet(t)

	// After a redeploy nothing is missed or repeated.
	instances[0].Start(t)
	answer = index.hold(t, "DELETE /orders")

	// An ack that was kept back through an outage could release the next change while this one is repeated.
	logged := len(instances[0].Log(t))
	proxy.Refuse()
	awaitLog(t, instances[0], logged, "cannot be held")
	answer <- http.StatusNoContent
	awaitLog(t, instances[0], logged, "will come again")
	proxy.Heal(t)
	index.accept(t, "DELETE /orders", put(maxUint64, "3.00", "quoted"))
	awaitConsumer(t, consumer, "all to be acknowledged",
		func(i *jetstream.ConsumerInfo) bool { return i.NumPending == 0 && i.NumAckPending == 0 })
	index.requireQuiet(t)
}

// start launches an instance.
func (e example) start(t *testing.T, env ...string) *rig.Process {
	t.Helper()
	check(t, e.install())
	dir, err := filepath.Abs(filepath.Join("../../examples", e.name))
	check(t, err)
	var command []string
	for _, word := range e.command {
		command = append(command, strings.ReplaceAll(word, "DIR", dir))
	}
	return rig.Program(t, e.name, append([]string{"PATH=" + os.Getenv("PATH"), "BINLOGD_ENV=" + envName}, env...), command[0], command[1:]...)
}

// outlastAckWait returns once a handler has been reporting progress for longer than the ack wait.
func outlastAckWait(t *testing.T, servers *rig.NATSServers, consumer jetstream.Consumer) {
	t.Helper()
	info := consumer.CachedInfo()
	acks, err := servers.Conn(t).SubscribeSync("$JS.ACK.>")
	check(t, err)
	for start := time.Now(); ; {
		ack, err := acks.NextMsg(rig.Patience)
		if err != nil {
			t.Fatalf("the slow handler reports no progress: %v", err)
		}
		if strings.Contains(ack.Subject, "."+info.Name+".") && time.Since(start) > info.Config.AckWait+time.Second {
			return
		}
	}
}

// awaitIdleInstance waits for a request for messages. While one instance is in a handler, that is the other's.
func awaitIdleInstance(t *testing.T, consumer jetstream.Consumer) {
	t.Helper()
	awaitConsumer(t, consumer, "the other instance to ask for a change", func(i *jetstream.ConsumerInfo) bool { return i.NumWaiting > 0 })
}

func awaitConsumer(t *testing.T, consumer jetstream.Consumer, what string, ok func(*jetstream.ConsumerInfo) bool) {
	t.Helper()
	rig.Eventually(t, what, func() error {
		info, err := consumer.Info(t.Context())
		if err == nil && !ok(info) {
			return fmt.Errorf("%d requests wait, %d changes are in hand and %d to come", info.NumWaiting, info.NumAckPending, info.NumPending)
		}
		return err
	})
}

func awaitLog(t *testing.T, p *rig.Process, offset int, phrase string) {
	t.Helper()
	rig.Eventually(t, p.Name+" to log "+phrase, func() error {
		if !strings.Contains(p.Log(t)[offset:], phrase) {
			return errors.New("it has not")
		}
		return nil
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

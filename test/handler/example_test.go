// Package handler runs examples/go against a real binlogd.
package handler

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

const stream, durable = "BINLOG_prod", "customer-totals"

func TestMain(m *testing.M) { rig.Main(m, func(rig.T) {}) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func buildExample(t *testing.T) string {
	t.Helper()
	example := filepath.Join(t.TempDir(), "example")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", example, "../../examples/go")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return example
}

func TestTheExampleAppliesEachChangeOnce(t *testing.T) {
	example := buildExample(t)
	mysql, broker := rig.MySQL(t, "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0"), rig.NATS(t, rig.NATSUsers(t, "prod", ""))
	mysql.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE reports",
		"CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, customer_id BIGINT NOT NULL, total DECIMAL(12, 2) NOT NULL, note LONGTEXT)")
	etcd := rig.Etcd(t)
	env := rig.NewEnv("prod", mysql.URL(), etcd.Endpoints(), broker.URL())
	replica := env.Start(t, "a", rig.Settings{"tables.include": "shop.*", "nats.partitions": "2", "nats.bigint_as_string": "true"})
	replica.Await(t, api.Streaming)

	launch := func(name string) *rig.Process {
		return rig.Program(t, name, []string{"TARGET_DSN=root@unix(" + mysql.Socket + ")/reports"},
			example, "-env", "prod", "-ack-wait", "2s", "-nats", "consumer:x@"+broker.Nodes[0].Addr)
	}
	js := broker.JetStream(t)
	await := func(what string, ok func(*jetstream.ConsumerInfo) bool) {
		t.Helper()
		rig.Eventually(t, "the durable to "+what, func() error {
			c, err := js.Consumer(t.Context(), stream, durable)
			if err == nil && !ok(c.CachedInfo()) {
				return fmt.Errorf("it is %+v", *c.CachedInfo())
			}
			return err
		})
	}
	caughtUp := func(c *jetstream.ConsumerInfo) bool { return c.NumPending == 0 && c.NumAckPending == 0 }
	agree := func() {
		t.Helper()
		want := mysql.Rows(t, "SELECT customer_id, SUM(total) total FROM shop.orders GROUP BY 1 ORDER BY 1")
		rig.Eventually(t, "the totals to agree", func() error {
			if got := mysql.Rows(t, "SELECT * FROM reports.customer_totals WHERE total <> 0 ORDER BY 1"); !reflect.DeepEqual(got, want) {
				return fmt.Errorf("got %v, want %v", got, want)
			}
			return nil
		})
	}
	write := func(round int) {
		for id := round * 20; id < round*20+20; id++ {
			mysql.Exec(t, fmt.Sprintf("INSERT shop.orders VALUES (%d, 9007199254740993 + %[1]d %% 3, %[1]d.07, NULL)", id))
		}
		mysql.Exec(t, "UPDATE shop.orders SET total = total + 0.01, customer_id = customer_id + id % 2",
			"DELETE FROM shop.orders ORDER BY id LIMIT 5")
	}
	first := launch("first")
	await("exist", caughtUp)
	write(0)
	agree()

	// A lock on the totals stops the instance inside its transaction, which is where the fault finds it.
	midEvent := func(round int, fault func()) {
		lock, err := mysql.DB.BeginTx(t.Context(), nil)
		check(t, err)
		_, err = lock.ExecContext(t.Context(), "UPDATE reports.customer_totals SET total = total")
		check(t, err)
		write(round)
		rig.Eventually(t, "an instance to wait for the lock", func() error {
			if len(mysql.Rows(t, "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'INSERT INTO customer_totals%'")) == 0 {
				return errors.New("none does")
			}
			return nil
		})
		fault()
		check(t, lock.Rollback())
		agree()
	}
	midEvent(1, func() {
		first.Kill(t)
		first.Launch(t)
	})
	var second *rig.Process
	midEvent(2, func() {
		first.Freeze(t)
		second = launch("second")
		await("deliver the event again", func(c *jetstream.ConsumerInfo) bool { return c.NumRedelivered > 0 })
		first.Thaw(t)
	})

	mysql.Exec(t, "INSERT shop.orders VALUES (1000, 1, 5, REPEAT('x', 2 << 20))") // too large for a message
	agree()

	// A new durable delivers everything again.
	await("catch up", caughtUp)
	check(t, js.DeleteConsumer(t.Context(), stream, durable))
	await("catch up again", caughtUp)
	agree()
	broker.RequireNoRefusal(t)

	for _, p := range []*rig.Process{first, second} {
		if code := p.Stop(t); code != 0 {
			t.Errorf("%s exited with %d", p.Name, code)
		}
	}

	replica.Stop(t)
	t.Run("on a leaf node with new acks", func(t *testing.T) { testOnALeafNode(t, example, mysql, etcd) })
}

func testOnALeafNode(t *testing.T, example string, mysql *rig.MySQLServer, etcd *rig.EtcdServers) {
	hub, leaf := rig.NATSLeaf(t, rig.NATSUsers(t, "edge", rig.HubDomain), rig.NATSNewAcks)
	env := rig.NewEnv("edge", mysql.URL(), etcd.Endpoints(), hub.URL())
	env.Plain = true
	env.Start(t, "a", rig.Settings{"tables.include": "shop.*"}).Await(t, api.Streaming)
	// The large row meets flow control, and the next one comes only after its acknowledgement.
	mysql.Exec(t, "CREATE DATABASE edge",
		"INSERT shop.orders VALUES (2000, 7, 5, REPEAT('x', 6 << 20))", "INSERT shop.orders VALUES (2001, 7, 6, NULL)")
	rig.Program(t, "on the leaf node", []string{"TARGET_DSN=root@unix(" + mysql.Socket + ")/edge"},
		example, "-env", "edge", "-domain", rig.HubDomain, "-nats", "consumer:x@"+leaf.Nodes[0].Addr)
	rig.Eventually(t, "both rows to be added up", func() error {
		var total string
		err := mysql.DB.QueryRowContext(t.Context(), "SELECT total FROM edge.customer_totals").Scan(&total)
		if err == nil && total != "11.00" {
			return fmt.Errorf("the total is %s", total)
		}
		return err
	})
	leaf.RequireNoRefusal(t)
}

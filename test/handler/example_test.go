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

// shop is a source with orders, an environment that publishes them, and the example to add them up.
type shop struct {
	*testing.T
	example string
	mysql   *rig.MySQLServer
	broker  *rig.NATSServers
	js      jetstream.JetStream
	etcd    *rig.EtcdServers
	replica *rig.Replica
}

func newShop(t *testing.T) *shop {
	s := &shop{T: t, example: buildExample(t), etcd: rig.Etcd(t)}
	s.mysql = rig.MySQL(t, "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0")
	s.mysql.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE reports",
		"CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, customer_id BIGINT NOT NULL, total DECIMAL(12, 2) NOT NULL, note LONGTEXT)")
	s.broker = rig.NATS(t, rig.NATSUsers(t, "prod", ""))
	s.js = s.broker.JetStream(t)
	env := rig.NewEnv("prod", s.mysql.URL(), s.etcd.Endpoints(), s.broker.URL())
	s.replica = env.Start(t, "a", rig.Settings{"tables.include": "shop.*", "nats.partitions": "2", "nats.bigint_as_string": "true"})
	s.replica.Await(t, api.Streaming)
	return s
}

func (s *shop) launch(name string, flags ...string) *rig.Process {
	flags = append(flags, "-env", "prod", "-ack-wait", "2s", "-nats", "consumer:x@"+s.broker.Nodes[0].Addr)
	return rig.Program(s.T, name, []string{"TARGET_DSN=root@unix(" + s.mysql.Socket + ")/reports"}, s.example, flags...)
}

func (s *shop) await(what string, ok func(*jetstream.ConsumerInfo) bool) {
	s.Helper()
	rig.Eventually(s.T, "the durable to "+what, func() error {
		c, err := s.js.Consumer(s.Context(), stream, durable)
		if err == nil && !ok(c.CachedInfo()) {
			return fmt.Errorf("it is %+v", *c.CachedInfo())
		}
		return err
	})
}

func (s *shop) totals() []map[string]string {
	return s.mysql.Rows(s.T, "SELECT * FROM reports.customer_totals WHERE total <> 0 ORDER BY 1")
}

// agree waits until the example's totals are those of the orders.
func (s *shop) agree() {
	s.Helper()
	want := s.mysql.Rows(s.T, "SELECT customer_id, SUM(total) total FROM shop.orders GROUP BY 1 ORDER BY 1")
	rig.Eventually(s.T, "the totals to agree", func() error {
		if got := s.totals(); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

func (s *shop) write(round int) {
	for id := round * 20; id < round*20+20; id++ {
		s.mysql.Exec(s.T, fmt.Sprintf("INSERT shop.orders VALUES (%d, 9007199254740993 + %[1]d %% 3, %[1]d.07, NULL)", id))
	}
	s.mysql.Exec(s.T, "UPDATE shop.orders SET total = total + 0.01, customer_id = customer_id + id % 2",
		"DELETE FROM shop.orders ORDER BY id LIMIT 5")
}

func TestTheExampleAppliesEachChangeOnce(t *testing.T) {
	s := newShop(t)
	first := s.launch("first")
	s.await("exist", rig.IsCaughtUp)
	s.write(0)
	s.agree()

	// A lock on the totals stops the instance inside its transaction, which is where the fault finds it.
	midEvent := func(round int, fault func()) {
		lock, err := s.mysql.DB.BeginTx(t.Context(), nil)
		check(t, err)
		_, err = lock.ExecContext(t.Context(), "UPDATE reports.customer_totals SET total = total")
		check(t, err)
		s.write(round)
		rig.Eventually(t, "an instance to wait for the lock", func() error {
			if len(s.mysql.Rows(t, "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'INSERT INTO customer_totals%'")) == 0 {
				return errors.New("none does")
			}
			return nil
		})
		fault()
		check(t, lock.Rollback())
		s.agree()
	}
	midEvent(1, func() {
		first.Kill(t)
		first.Launch(t)
	})
	var second *rig.Process
	midEvent(2, func() {
		first.Freeze(t)
		second = s.launch("second")
		s.await("deliver the event again", func(c *jetstream.ConsumerInfo) bool { return c.NumRedelivered > 0 })
		first.Thaw(t)
	})

	s.mysql.Exec(t, "INSERT shop.orders VALUES (1000, 1, 5, REPEAT('x', 2 << 20))") // too large for a message
	s.agree()

	// A new durable delivers everything again.
	s.await("catch up", rig.IsCaughtUp)
	check(t, s.js.DeleteConsumer(t.Context(), stream, durable))
	s.await("catch up again", rig.IsCaughtUp)
	s.agree()
	s.broker.RequireNoRefusal(t)

	for _, p := range []*rig.Process{first, second} {
		if code := p.Stop(t); code != 0 {
			t.Errorf("%s exited with %d", p.Name, code)
		}
	}

	s.replica.Stop(t)
	t.Run("on a leaf node with new acks", func(t *testing.T) { testOnALeafNode(t, s.example, s.mysql, s.etcd) })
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

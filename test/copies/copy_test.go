package copies

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

var (
	seed   = flag.Uint64("seed", 1, "of the writes and faults")
	rounds = flag.Int("rounds", 3, "how often the copy is compared, each time after ten faults")
)

func TestACopyIsWholeWhenReadyAndReadsOnceForABurst(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("a"), parent("b"), fill("a", "n, n", 500), "INSERT b VALUES (1, 1)",
		"CREATE TABLE large (id INT PRIMARY KEY, v LONGTEXT)", "INSERT large VALUES (1, REPEAT('x', 2000000))").start(t)
	s := newStore()
	s.tables["a"] = map[string]storedRow{"-1": {columns: handler.Columns{"id": -1}}}
	first := f.keep(t, s)
	first.awaitReady(t)
	check(t, s.differs(f.selected(t)))
	first.kill()

	f.exec(t, "ALTER TABLE a ADD x INT DEFAULT 1", "ALTER TABLE a ADD y INT DEFAULT 2", "ALTER TABLE a ADD z INT DEFAULT 3",
		"UPDATE b SET id = 2")
	f.news(t)
	f.keep(t, s).awaitReady(t)
	f.agree(t, s)
	f.exec(t, "RENAME TABLE b TO c", "TRUNCATE large")
	f.agree(t, s)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sweeps["a"] != 2 {
		t.Errorf("the table was swept %d times, want once at the start and once for the three notices", s.sweeps["a"])
	}
}

func TestAChangeLoggedInPartHasItsTableReadAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE a (id INT PRIMARY KEY, n INT, m INT DEFAULT 7)", "INSERT a VALUES (1, 1, 1)").start(t)
	s := newStore()
	f.keep(t, s).awaitReady(t)
	for _, statement := range []string{"UPDATE a SET n = 2", "UPDATE a SET id = 2", "INSERT a (id) VALUES (3)"} {
		f.exec(t, minimal(statement)...)
		f.agree(t, s)
	}
}

func TestATableThatIsRenamedInIsCopiedBeforeReady(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("unselected"), "INSERT unselected VALUES (1, 1)").start(t)
	s := newStore()
	var rows int
	a := f.keepWith(t, s, func(c *handler.Copy[handler.Columns]) {
		ready := c.OnReady
		c.Pattern = f.Name + ".a"
		c.OnReady = func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			rows = len(s.tables["a"])
			ready()
		}
	})
	rig.Eventually(t, "the durable", func() error {
		_, err := f.stream(t).Consumer(t.Context(), "copy")
		return err
	})
	time.Sleep(time.Second) // the listing is then tried so seldom that the notice comes first
	f.exec(t, "RENAME TABLE unselected TO a")
	a.awaitReady(t)
	if rows != 1 {
		t.Errorf("the copy had %d rows when it was ready, want 1", rows)
	}
}

// chaos writes at random, and breaks what keeps a copy.
type chaos struct {
	*fixture
	t         *testing.T
	rand      *rand.Rand
	store     *store
	instances [2]*application
	columns   int
}

func (c *chaos) write() {
	for range 40 {
		sql := []string{
			"INSERT IGNORE a (id) VALUES (%d)", "INSERT IGNORE a (id) VALUES (%d), (%d)", "DELETE FROM a WHERE id = %d",
			"UPDATE IGNORE a SET id = %d WHERE id = %d", "UPDATE a SET n = %d WHERE id > %d",
			"INSERT IGNORE b (id, up) SELECT id + %d, id FROM a", "UPDATE IGNORE b SET id = %d WHERE id = %d",
			"INSERT IGNORE c (id, up) SELECT id + %d, id FROM b", "INSERT IGNORE d (id, up) SELECT id + %d, id FROM a",
			"REPLACE p (id) VALUES (%d), (%d)", "DELETE FROM p WHERE id = %d",
		}[c.rand.IntN(11)]
		for strings.Contains(sql, "%d") {
			sql = strings.Replace(sql, "%d", fmt.Sprint(c.rand.IntN(30)), 1)
		}
		c.exec(c.t, sql)
	}
}

func (c *chaos) restart(i int) {
	c.instances[i].kill()
	c.instances[i] = c.keep(c.t, c.store)
}

// expire loses events while no instance runs, among them those of a table's end.
func (c *chaos) expire() {
	for _, a := range c.instances {
		a.kill()
	}
	c.write()
	c.exec(c.t, "DROP TABLE IF EXISTS made")
	c.read = c.stream(c.t).CachedInfo().State.LastSeq
	c.news(c.t)
	check(c.t, c.stream(c.t).Purge(c.t.Context()))
	c.restart(0)
	c.restart(1)
}

func (c *chaos) faults() []func() {
	return []func(){
		func() { c.restart(0) },
		func() { c.restart(1) },
		func() { c.crash(c.t).start(c.t) },
		func() { c.crash(c.t).start(c.t) },
		c.expire,
		func() { c.exec(c.t, fmt.Sprint("ALTER TABLE p TRUNCATE PARTITION p", c.rand.IntN(3))) },
		func() { c.exec(c.t, "ALTER TABLE p EXCHANGE PARTITION p0 WITH TABLE x") },
		func() {
			c.columns++
			c.exec(c.t, fmt.Sprintf("ALTER TABLE %c ADD c%d INT NOT NULL DEFAULT %[2]d", "abcd"[c.rand.IntN(4)], c.columns))
		},
		func() {
			c.exec(c.t, "DROP TABLE IF EXISTS made", "CREATE TABLE made (PRIMARY KEY (id)) SELECT id FROM a")
		},
		func() { c.exec(c.t, "TRUNCATE c") },
	}
}

func TestACopyMendsItself(t *testing.T) {
	t.Parallel()
	for server, name := range map[*rig.MySQLServer]string{mysql: "the usual server", installed: "as installed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const both = "ON DELETE CASCADE ON UPDATE CASCADE"
			f := newFixture(t, server, parent("a"), child("b", "a", both), child("c", "b", both), parent("x"),
				child("d", "a", "ON DELETE SET NULL ON UPDATE CASCADE"), parent("p")+" PARTITION BY HASH (id) PARTITIONS 3")
			c := &chaos{fixture: f, t: t, rand: rand.New(rand.NewPCG(*seed, 0)), store: newStore()}
			t.Logf("seed %d", *seed)
			c.write()
			f.start(t)
			c.instances = [2]*application{f.keep(t, c.store), f.keep(t, c.store)}
			for range *rounds {
				faults := c.faults()
				for _, i := range c.rand.Perm(len(faults)) {
					c.write()
					faults[i]()
					time.Sleep(time.Duration(c.rand.IntN(300)) * time.Millisecond) // so that the next one meets the mending at any stage
				}
				f.agree(t, c.store)
				// Without faults, no backfill makes up for a change that was applied wrongly.
				c.write()
				f.agree(t, c.store)
			}
		})
	}
}

func TestTheExampleUnderTheManualsPermissions(t *testing.T) {
	t.Parallel()
	example := filepath.Join(t.TempDir(), "example")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", example, "../../examples/copy")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	defer mysql.Exec(t, "DROP DATABASE shop", "DROP DATABASE reports")
	mysql.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE reports", "USE shop", "CREATE TABLE baskets (id BIGINT PRIMARY KEY)",
		"CREATE TABLE items (id BIGINT PRIMARY KEY, basket BIGINT, name TEXT, "+
			"FOREIGN KEY (basket) REFERENCES baskets (id) ON DELETE CASCADE ON UPDATE CASCADE)",
		"INSERT baskets VALUES (0), (1), (2)", fill("items", "n, n % 3, CONCAT('item ', n)", 3000),
		"CREATE TABLE reports.items (id BIGINT PRIMARY KEY, basket BIGINT, name TEXT, mark CHAR(32) NOT NULL, KEY (basket))")
	f := newFixture(t, mysql)
	broker := rig.NATS(t, rig.NATSUsers(t, f.Name, ""))
	f.Settings["tables.include"], f.Settings["nats.url"] = "shop.items", "nats://binlogd:x@"+broker.Nodes[0].Addr
	delete(f.Settings, "tables.exclude")
	f.start(t)
	environ := []string{"TARGET_DSN=root@unix(" + mysql.Socket + ")/reports", "NATS_URL=consumer:x@" + broker.Nodes[0].Addr}
	rig.Program(t, "example", environ, example, f.Name)
	for _, sql := range []string{
		"DO 0", "DELETE FROM baskets WHERE id = 0", "UPDATE baskets SET id = 7 WHERE id = 1", "DELETE FROM items WHERE id < 9",
	} {
		mysql.Exec(t, "USE shop", sql)
		want := mysql.Rows(t, "SELECT * FROM shop.items ORDER BY id")
		rig.Eventually(t, "the copy to follow "+sql, func() error {
			if got := mysql.Rows(t, "SELECT id, basket, name FROM reports.items ORDER BY id"); !reflect.DeepEqual(got, want) {
				return fmt.Errorf("its %d rows are not the source's %d", len(got), len(want))
			}
			return nil
		})
	}
}

//go:build interop

package interop

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// TestSpringBoot deploys and rolls back examples/java while orders are written. The old version is the example as it is.
// The new one is on Spring Boot 4, and has what is in testdata/spring.
func TestSpringBoot(t *testing.T) {
	installJava(t)
	oldJar := buildSpringExample(t, func(string) {})
	newJar := buildSpringExample(t, func(dir string) { upgradeSpringExample(t, dir) })
	shop := newSpringShop(t)
	hasty := shop.start(t, "concurrent version", oldJar, "BINLOGD_NATS_URL="+shop.natsURL(), "BINLOGD_CONCURRENCY=2")
	if hasty.Wait(t) == 0 || !strings.Contains(hasty.Log(t), "would pass for a repeat") {
		t.Error("the recipe for exactly once is not refused under concurrency")
	}
	t.Run("logins", func(t *testing.T) { shop.tryLogins(t, oldJar) })

	shop.link.Refuse()
	old := shop.start(t, "old version", oldJar, "BINLOGD_NATS_URL="+shop.natsURL())
	old.awaitHealth(t, http.StatusServiceUnavailable, "no connection to NATS at "+shop.link.Addr, "Connection refused")
	shop.mysql.Exec(t, "INSERT shop.orders VALUES (-1, 1, 5)", "TRUNCATE shop.orders",
		"INSERT shop.orders VALUES (-2, 18446744073709551615, 19.90), (-3, 18446744073709551614, 0.10)")
	shop.link.Heal(t)
	old.awaitHealth(t, http.StatusOK, `"state":"RUNNING"`)
	shop.awaitTotals(t)
	old.await(t, "/actuator/metrics/binlogd.subscriber.attempts?tag=op:truncate", http.StatusOK, `"COUNT","value":1.0`)

	shop.refuseLoginForAWhile(t, old)
	shop.failHalfwayForAWhile(t, old)
	shop.hangForAWhile(t, old)

	stopWriting := shop.startWriting(t)
	next := shop.start(t, "new version", newJar, "BINLOGD_NATS_URL=", "OWN_NATS_URL="+shop.natsURL())
	for round, end := range []func(*testing.T){next.stop, func(t *testing.T) { next.Kill(t) }} {
		if round > 0 {
			next.Start(t)
		}
		next.awaitHealth(t, http.StatusOK, `"state":"RUNNING"`)
		old.stop(t)
		shop.awaitRefund(t, round)
		// The new version ends while it alone is at work. The old one finds a backlog, with a refund that must not hold it up.
		end(t)
		shop.mysql.Exec(t, fmt.Sprintf("INSERT shop.refunds VALUES (%d, NOW())", 100+round))
		old.Start(t)
		old.awaitHealth(t, http.StatusOK, `"state":"RUNNING"`)
		shop.awaitProgress(t)
	}
	stopWriting()
	shop.awaitBacklog(t)
	shop.awaitTotals(t)

	// Every change comes again, as after the durable was lost, and none counts twice.
	old.stop(t)
	check(t, shop.nats.JetStream(t).DeleteConsumer(t.Context(), event.StreamName(springEnv), springDurable))
	shop.mysql.Exec(t, "INSERT shop.orders VALUES (-4, 1, 13)")
	old.Start(t)
	shop.awaitBacklog(t)
	shop.awaitTotals(t)

	shop.loseAnEvent(t)
	old.awaitHealth(t, http.StatusServiceUnavailable, `"state":"FAILED"`, `"problem"`)
	old.stop(t)
	next.Start(t)
	awaitLog(t, next.Process, 0, "accepted a gap: REMOVED")
	next.awaitHealth(t, http.StatusOK, `"state":"RUNNING"`)
	shop.nats.RequireNoRefusal(t)
}

const springEnv, springDurable = "spring", "customer-totals"

// buildSpringExample builds a copy of the example outside the checkout, and returns its jar.
func buildSpringExample(t *testing.T, edit func(dir string)) string {
	dir := t.TempDir()
	check(t, os.CopyFS(filepath.Join(dir, "src"), os.DirFS("../../examples/java/src")))
	check(t, os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(rig.ReadFile(t, "../../examples/java/pom.xml")), 0o600))
	edit(dir)
	maven(t, dir, "package")
	return filepath.Join(dir, "target", "customer-totals-0.jar")
}

func upgradeSpringExample(t *testing.T, dir string) {
	starter := rig.ReadFile(t, "../../clients/java/binlogd-spring-boot-starter/pom.xml")
	version := func(property string) string {
		return "<version>" + regexp.MustCompile("<" + property + ">(.*)</").FindStringSubmatch(starter)[1] + "</version>"
	}
	path := filepath.Join(dir, "pom.xml")
	before, after, found := strings.Cut(rig.ReadFile(t, path), version("boot3.version"))
	if !found {
		t.Fatal("the example is not on the starter's version of Spring Boot 3")
	}
	check(t, os.WriteFile(path, []byte(before+version("boot4.version")+after), 0o600))
	check(t, os.CopyFS(filepath.Join(dir, "src/main/java/example"), os.DirFS("testdata/spring")))
}

// springShop is a source with its replica. The same server holds the example's database.
type springShop struct {
	mysql *rig.MySQLServer
	nats  *rig.NATSServers
	// link is the applications' way to NATS.
	link *rig.Proxy
}

func newSpringShop(t *testing.T) *springShop {
	s := &springShop{mysql: rig.MySQL(t), nats: rig.NATS(t, rig.NATSUsers(t, springEnv, ""))}
	s.link = rig.NewProxy(t, strings.TrimPrefix(s.nats.URL(), "nats://"))
	s.mysql.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE reports",
		"CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, customer_id BIGINT UNSIGNED NOT NULL, total DECIMAL(12, 2) NOT NULL)",
		"CREATE TABLE shop.refunds (id BIGINT PRIMARY KEY, created_at TIMESTAMP NULL)",
		"CREATE TABLE reports.seen_refunds (id BIGINT PRIMARY KEY, created_at BIGINT)",
		"CREATE USER reports IDENTIFIED BY 'reports'", "GRANT ALL ON reports.* TO reports")
	env := rig.NewEnv(springEnv, s.mysql.URL(), rig.Etcd(t).Endpoints(), s.nats.URL())
	env.Start(t, "a", rig.Settings{"tables.include": "shop.*", "etcd.lease_ttl": rig.LongLease}).Await(t, api.Streaming)
	return s
}

func (s *springShop) natsURL() string { return "nats://consumer:x@" + s.link.Addr }

func (s *springShop) start(t *testing.T, name, jar string, natsEnv ...string) *springApp {
	addr := rig.Addr(t)
	host, port, _ := strings.Cut(addr, ":")
	env := []string{
		"PATH=" + os.Getenv("PATH"), "SERVER_ADDRESS=" + host, "SERVER_PORT=" + port,
		"SPRING_DATASOURCE_URL=jdbc:mysql://" + s.mysql.Addr + "/reports?allowPublicKeyRetrieval=true&sslMode=DISABLED",
		"SPRING_DATASOURCE_USERNAME=reports", "SPRING_DATASOURCE_PASSWORD=reports",
		"BINLOGD_ENV=" + springEnv, "BINLOGD_ACK_WAIT=2s",
		"BINLOGD_SOURCE_URL=only the daemon reads this",
	}
	env = append(env, natsEnv...)
	return &springApp{rig.Program(t, name, env, "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", jar), "http://" + addr}
}

// refuseLoginForAWhile outlasts the two refusals after which the NATS client closes a connection for good.
func (s *springShop) refuseLoginForAWhile(t *testing.T, app *springApp) {
	strict := rig.NATS(t, "authorization {user: other, password: other}")
	s.link.Retarget(strings.TrimPrefix(strict.URL(), "nats://"))
	s.link.Cut()
	rig.Eventually(t, "three refused logins", func() error {
		if n := strings.Count(strict.Nodes[0].Log(t), "authentication error"); n < 3 {
			return fmt.Errorf("there were %d", n)
		}
		return nil
	})
	app.awaitHealth(t, http.StatusServiceUnavailable, "Authorization Violation")
	s.mysql.Exec(t, "INSERT shop.orders VALUES (-5, 1, 7)")
	s.link.Retarget(strings.TrimPrefix(s.nats.URL(), "nats://"))
	app.awaitHealth(t, http.StatusOK, `"state":"RUNNING"`)
	s.awaitTotals(t)
	if strings.Contains(app.Log(t), "consumer:x") {
		t.Error("the log has the password")
	}
}

// failHalfwayForAWhile fails a change after its mark is written, which must then be rolled back.
func (s *springShop) failHalfwayForAWhile(t *testing.T, app *springApp) {
	s.mysql.Exec(t, "RENAME TABLE reports.customer_totals TO reports.away", "INSERT shop.orders VALUES (-6, 2, 11)")
	app.awaitHealth(t, http.StatusServiceUnavailable, `"state":"RETRYING"`)
	s.mysql.Exec(t, "RENAME TABLE reports.away TO reports.customer_totals")
	s.awaitTotals(t)
}

// hangForAWhile holds a lock that the subscriber needs.
func (s *springShop) hangForAWhile(t *testing.T, app *springApp) {
	tx, err := s.mysql.Open(t, "reports").BeginTx(t.Context(), nil)
	check(t, err)
	_, err = tx.ExecContext(t.Context(), "UPDATE applied_marks SET mark = mark")
	check(t, err)
	s.mysql.Exec(t, "INSERT shop.orders VALUES (-7, 2, 17)")
	app.awaitHealth(t, http.StatusOK, "has not returned for")
	check(t, tx.Rollback())
	s.awaitTotals(t)
}

// loseAnEvent purges the stream while the application cannot have read its last event.
func (s *springShop) loseAnEvent(t *testing.T) {
	s.link.Refuse()
	s.mysql.Exec(t, "DELETE FROM shop.orders WHERE id = -4")
	rig.NewStream(t, s.nats.Conn(t), springEnv).AwaitLast(t, "shop", "orders", event.Delete,
		func(e event.Event) bool { return strings.Contains(string(e.Key), "-4") })
	stream, err := s.nats.JetStream(t).Stream(t.Context(), event.StreamName(springEnv))
	check(t, err)
	check(t, stream.Purge(t.Context()))
	s.link.Heal(t)
}

// startWriting changes orders until the returned function is called. No two changes cancel out in the totals.
func (s *springShop) startWriting(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- writeSpringOrders(ctx, s.mysql.DB) }()
	return func() {
		cancel()
		check(t, <-done)
	}
}

func writeSpringOrders(ctx context.Context, db *sql.DB) error {
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for id := 1; ; id++ {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		_, err := db.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf(`INSERT shop.orders VALUES (%[1]d, %[1]d, %[1]d.25);
			UPDATE shop.orders SET total = total * 3, customer_id = id %% 7 WHERE id = %[1]d - 1;
			DELETE FROM shop.orders WHERE id = %[1]d - 5 AND id > 0 AND id %% 3 = 0`, id))
		if err != nil {
			return err
		}
	}
}

// awaitBacklog waits for as long as the durable moves. A slow machine has both more orders to work off and less speed.
func (s *springShop) awaitBacklog(t *testing.T) {
	t.Helper()
	js := s.nats.JetStream(t)
	var reached uint64
	for done := false; !done; {
		rig.Eventually(t, "the durable to move", func() error {
			durable, err := js.Consumer(t.Context(), event.StreamName(springEnv), springDurable)
			if err != nil {
				return err
			}
			info := durable.CachedInfo()
			done = rig.IsCaughtUp(info)
			if !done && info.Delivered.Stream <= reached {
				return fmt.Errorf("it is at %d, with %d pending", info.Delivered.Stream, info.NumPending)
			}
			reached = info.Delivered.Stream
			return nil
		})
	}
}

func (s *springShop) awaitTotals(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the totals to equal the source's", func() error {
		wrong := s.mysql.Rows(t, `SELECT customer_id, SUM(total) AS excess FROM (
			SELECT customer_id, total FROM reports.customer_totals UNION ALL SELECT customer_id, -total FROM shop.orders) AS both_sides
			GROUP BY customer_id HAVING excess <> 0`)
		if len(wrong) > 0 {
			return fmt.Errorf("%d differ, such as %v", len(wrong), wrong[0])
		}
		return nil
	})
}

// awaitProgress waits until an order that is yet to be written has been applied. Each is at first its own customer's.
func (s *springShop) awaitProgress(t *testing.T) {
	t.Helper()
	last := s.mysql.Value(t, "SELECT MAX(id) FROM shop.orders")
	s.awaitRow(t, "a new order to be applied", "reports.customer_totals WHERE customer_id BETWEEN "+last+" + 1 AND 1000000")
}

func (s *springShop) awaitRefund(t *testing.T, id int) {
	t.Helper()
	s.mysql.Exec(t, fmt.Sprintf("INSERT shop.refunds VALUES (%d, FROM_UNIXTIME(1700000000))", id))
	s.awaitRow(t, "the new subscriber to get its row", "reports.seen_refunds WHERE created_at = 1700000000 AND id = "+strconv.Itoa(id))
	s.awaitProgress(t)
}

func (s *springShop) awaitRow(t *testing.T, what, from string) {
	t.Helper()
	rig.Eventually(t, what, func() error {
		if s.mysql.Value(t, "SELECT COUNT(*) FROM "+from) == "0" {
			return fmt.Errorf("there is no row in %s", from)
		}
		return nil
	})
}

type springApp struct {
	*rig.Process
	url string
}

// stop sends SIGTERM. A subscriber that outlived its DataSource would log a failure.
func (a *springApp) stop(t *testing.T) {
	t.Helper()
	logged := len(a.Log(t))
	if code := a.Stop(t); code != 128+int(syscall.SIGTERM) {
		t.Errorf("%s exits with %d", a.Name, code)
	}
	if log := a.Log(t)[logged:]; strings.Contains(log, "Exception") || !strings.Contains(log, "Shutdown completed") {
		t.Errorf("%s does not stop tidily:\n%s", a.Name, log)
	}
}

func (a *springApp) awaitHealth(t *testing.T, code int, phrases ...string) {
	t.Helper()
	a.await(t, "/actuator/health/binlogd", code, phrases...)
}

func (a *springApp) await(t *testing.T, path string, code int, phrases ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%s to answer %s with %d and %q", a.Name, path, code, phrases), func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, a.url+path, nil)
		check(t, err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		for _, phrase := range phrases {
			if response.StatusCode != code || !strings.Contains(string(body), phrase) {
				return fmt.Errorf("it answers %d: %s", response.StatusCode, body)
			}
		}
		return err
	})
}

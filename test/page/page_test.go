//go:build page

// Package page drives the status page in Chromium, against real replicas.
package page

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestMain(m *testing.M) { rig.Main(m, func(rig.T) {}) }

// fixture is an environment with servers of its own, and a browser.
type fixture struct {
	*rig.Env
	*browser
	mysql *rig.MySQLServer
	etcd  *rig.EtcdServers
	nats  *rig.NATSServers
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{mysql: rig.MySQL(t), etcd: rig.Etcd(t), nats: rig.NATS(t), browser: newBrowser(t)}
	f.Env = rig.NewEnv("prod", f.mysql.URL(), f.etcd.Endpoints(), f.nats.URL())
	f.Settings["etcd.lease_ttl"] = "15s" // so that a stall neither fails an order nor changes the leader
	f.mysql.Exec(t, "CREATE DATABASE shop")
	return f
}

func (f *fixture) addConsumer(name, filter string) {
	config := jetstream.ConsumerConfig{Durable: name, FilterSubject: filter}
	if _, err := f.nats.JetStream(f.t).CreateConsumer(f.t.Context(), event.StreamName(f.Name), config); err != nil {
		f.t.Fatal(err)
	}
}

// write keeps adding rows to new tables, the most to the first, until the test ends.
func (f *fixture) write(tables ...string) {
	for _, table := range tables {
		f.mysql.Exec(f.t, "CREATE TABLE shop.`"+table+"` (id SERIAL PRIMARY KEY)")
	}
	var wg sync.WaitGroup
	f.t.Cleanup(wg.Wait)
	wg.Go(func() {
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for ; f.t.Context().Err() == nil; <-ticker.C {
			for i, table := range tables {
				insert := "INSERT INTO shop.`" + table + "` VALUES ()" + strings.Repeat(", ()", 16>>(2*i))
				if _, err := f.mysql.DB.ExecContext(context.WithoutCancel(f.t.Context()), insert); err != nil {
					f.t.Error(err)
					return
				}
			}
		}
	})
}

func TestPageFollowsAnEnvironment(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.Start(t, "replica-a")
	a.Await(t, api.Streaming)
	f.addConsumer("search-index", "binlog.prod.>")
	f.addConsumer("billing", event.Subject(f.Name, "shop", "refunds", "insert"))
	f.write("order_items", "orders", "customers")
	line := rig.NewProxy(t, f.nats.Nodes[0].Addr)
	b := f.Start(t, "replica-b", rig.Settings{"nats.url": line.Addr})
	b.Await(t, api.Standby)

	seesTraffic := func() {
		t.Helper()
		f.sees("#state", "Streaming")
		f.matches("#rate", `^[1-9]`)
		f.matches("#lag", `^[\d.]+ m?s`)
		f.sees("#tables", "shop.order_items", "shop.orders", "shop.customers")
		f.matches("#consumers", `(?s)search-index\s+[1-9].*billing\s+0\s+none`)
		f.matches("#position", `\d`)
		f.sees("#members", "replica-a", "leader", "Streaming", "replica-b", "Standby")
		f.until(`[...document.querySelectorAll(".chart .line")].filter((l) => l.getBBox().width > 0).length == 2`)
	}
	f.open(a.URL)
	seesTraffic()
	f.inspect("streaming")

	t.Log("a standby shows the leader's figures, and what happened before it started")
	f.open(b.URL)
	f.sees("#viewpoint", "replica-b (standby)")
	seesTraffic()
	f.sees("#changes", "Streaming", "replica-a")
	f.inspect("standby")

	t.Log("it owns up when it cannot ask the leader")
	line.Refuse()
	line.Cut()
	f.sees("#warnings", "no figures from the leader")
	f.sees("#rate", "not known")
	f.sees("#tables", "Not known")
	f.sees("#consumers", "Not known")
	f.sees("#changes", "Streaming")
	f.inspect("cut-off")
	line.Heal(t)
	seesTraffic()

	t.Log("a cancelled or refused order changes nothing")
	f.click("#disconnect")
	f.sees("#confirm", "Disconnect prod?")
	f.press(kb.Escape)
	f.until(`!document.querySelector("dialog").open && document.activeElement.id == "disconnect"`)
	f.press(kb.Enter + "Index rebuild" + kb.Tab + "30" + kb.Enter)
	f.sees("#for-error", "must be a positive duration")
	f.inspect("confirm")
	if s := a.Status(t); s.Disconnect != nil {
		t.Fatalf("the environment is disconnected: %+v", s.Disconnect)
	}

	f.click("#for")
	f.press(kb.End + "m" + kb.Enter)
	f.sees("#summary", "Disconnected", "Index rebuild", "status page", "until")
	if d := a.Status(t).Disconnect; d == nil || d.Reason != "Index rebuild" || d.Until == nil || d.Until.Sub(d.Since) != 30*time.Minute {
		t.Errorf("the order is %+v", d)
	}
	f.inspect("disconnected")
	f.click("#connect")
	f.click("#proceed")
	seesTraffic()
	f.sees("#changes", "Streaming", "Disconnected", "Index rebuild", "Streaming")
	f.inspect("reconnected")

	f.click("#switchover")
	f.click("#proceed")
	f.sees("#summary", "Streaming", "replica-b leads")
	f.sees("#changes", "Streaming", "replica-b", "Disconnected", "replica-a")

	t.Log("a replica that hangs leaves no figures behind")
	b.Freeze(t)
	f.sees("#summary", "No contact", "replica-a", "Last heard")
	if stale := f.visible("#figures") + f.visible("#orders"); stale != "" {
		t.Errorf("without contact, the page shows %q", stale)
	}
	f.inspect("lost")
	b.Thaw(t)
	f.sees("#state", "Streaming")
}

// behindPrefix serves r's admin API under a path, and fails the test on a request outside it or with the token in its URL.
func behindPrefix(t *testing.T, r *rig.Replica, token string) string {
	const prefix = "/tools/binlogd"
	target, err := url.Parse(r.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(target))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !strings.HasPrefix(req.URL.Path, prefix+"/") || req.URL.RawQuery != "" || strings.Contains(req.URL.Path, token) {
			t.Errorf("the page asks for %s", req.URL)
		}
		proxy.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	return server.URL + prefix + "/"
}

func TestPageWithTokenPrefixAndHostileNames(t *testing.T) {
	t.Parallel()
	const token = "s3crét&#"
	hostile := func(label string) string { return `"><img src=x onerror=alert(1)>&amp;` + label }
	long := strings.Repeat("W", 150)
	f := newFixture(t)
	f.Settings["admin.token"] = token
	f.Settings["shape.mask_columns"] = "shop.people.card"
	a := f.Start(t, hostile("a")+long)
	a.Await(t, api.Streaming)
	const consumer = `<img&amp;"'` // NATS forbids spaces and >
	f.addConsumer(consumer+long, "binlog.prod.>")
	f.write(hostile("table"))
	b := f.Start(t, hostile("b"))
	page := behindPrefix(t, b, token)

	f.open(page)
	f.sees("#state", "Token needed")
	f.inspect("token")
	f.press("wrong" + kb.Enter)
	f.sees("#token-error", "refused")
	f.press(token + kb.Enter)
	f.sees("#summary", "Streaming", hostile("a"))
	if at := run(f.browser, chromedp.Location()); at != page {
		t.Errorf("the address has become %s", at)
	}
	f.open(page) // the tab remembers the token
	f.sees("#viewpoint", hostile("b"))
	f.sees("#members", hostile("a"), hostile("b"))
	f.sees("#tables", "shop."+hostile("table"))
	f.sees("#consumers", consumer)
	f.click("#switchover")
	f.sees("#to", hostile("b"))
	f.inspect("hostile-confirm")
	f.click("#cancel")

	f.until(`!document.querySelector("#hidden-card").checkVisibility()`)
	f.mysql.Exec(t, "CREATE TABLE shop.people (card TEXT, `"+hostile("copy")+"` TEXT AS (card))")
	f.sees("#hidden", hostile("copy"), "is masked, since it may hold the values of shop.people.card")

	t.Log("snapshots show their progress, and why a table failed")
	f.until(`!document.querySelector("#snapshots-card").checkVisibility()`)
	f.mysql.Exec(t, "CREATE TABLE shop.`"+hostile("keyless")+"` (v INT)", "CREATE TABLE shop.orders (id SERIAL PRIMARY KEY)",
		"INSERT INTO shop.orders VALUES ()"+strings.Repeat(", ()", 1999))
	a.Post(t, "/v1/snapshots", fmt.Sprintf(`{"tables": [%q], "by": %q}`, "shop.`"+hostile("keyless")+"`", hostile("asker")+long))
	for range 2 {
		a.Post(t, "/v1/snapshots", `{"tables": ["shop.orders"], "rate": 10}`)
	}
	a.Post(t, "/v1/snapshots", `{"tables": ["shop.orders"], "for": "search-index"}`)
	f.sees("#snapshots", "for search-index")
	f.matches("#snapshots", `(?s)^Running\s+shop.orders.*\s[1-9]\d+ of about [\d,]+ rows · 0 of 1 tables · reading shop.orders\s+Queued`)
	f.sees("#snapshots", "Failed", hostile("keyless"), hostile("asker"), hostile("keyless")+": it has no primary key")
	f.until(`document.querySelector("#snapshots progress").value > 0`)
	f.inspect("snapshots")

	a.Post(t, "/v1/disconnect", fmt.Sprintf(`{"by": %q, "reason": %q}`, hostile("by"), hostile("reason")+long))
	f.sees("#summary", "Disconnected", hostile("reason"), hostile("by"), "until someone connects")
	f.sees("#changes", hostile("a"), hostile("reason"), hostile("by"))
	f.sees("#snapshots", "Running", "Waiting: the environment is disconnected")
	f.inspect("hostile")

	t.Log("the browser enforces the policy")
	f.until(`(() => { try { document.createElement("p").innerHTML = "x"; return false } catch { return true } })()`)
	f.until(`faults.length > 0`)
	f.open(page)

	f.mysql.Unlogged(t, "SET GLOBAL binlog_format = MIXED")
	f.click("#connect")
	f.click("#proceed")
	f.sees("#summary", "Halted", "binlog_format")
	f.sees("#changes", "Halted", "binlog_format")
	f.inspect("halted")

	f.etcd.Kill(t)
	f.sees("#warnings", "no failover", "etcd", "connection refused")
	f.sees("#summary", "Halted", "binlog_format")
	a.Kill(t)
	f.sees("#summary", "Leaderless", "etcd")
	f.sees("#tables", "Not known")
	f.sees("#changes", "Leaderless", "Halted")
	f.inspect("leaderless")

	if _, err := chromedp.RunResponse(f.tab, chromedp.Click(chromedp.CSS("#forget"))); err != nil { // it reloads
		t.Fatal(err)
	}
	f.sees("#state", "Token needed")
}

//go:build page

package page

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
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
	"github.com/binlogd/binlogd/pkg/handler"
)

const pageToken = "token-for-the-page"

// newShop returns a streaming replica whose NATS user has the manual's permissions, as edit leaves them.
func newShop(t *testing.T, edit func(string) string, settings rig.Settings) (*fixture, *rig.Replica) {
	f := &fixture{mysql: rig.MySQL(t), etcd: rig.Etcd(t), nats: rig.NATS(t, edit(rig.NATSUsers(t, "prod", ""))), browser: newBrowser(t)}
	f.Env = rig.NewEnv("prod", f.mysql.URL(), f.etcd.Endpoints(), "nats://binlogd:x@"+f.nats.Nodes[0].Addr)
	f.Settings["etcd.lease_ttl"] = "15s"
	f.mysql.Exec(t, "CREATE DATABASE shop")
	a := f.Start(t, "replica-a", settings)
	a.Await(t, api.Streaming)
	f.mysql.Exec(t, "CREATE TABLE shop.orders (id SERIAL PRIMARY KEY, note LONGTEXT)")
	return f, a
}

func unchanged(permissions string) string { return permissions }

func (f *fixture) logIn(r *rig.Replica) {
	f.open(r.URL)
	f.sees("#state", "Token needed")
	f.press(pageToken + kb.Enter)
	f.sees("#state", "Streaming")
}

// enter replaces a field's text by typing.
func (b *browser) enter(id, keys string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[bool](fmt.Sprintf(`((e) => { e.focus(); e.select(); return true })(document.getElementById(%q))`, id)))
	b.press(keys)
}

// pick sets a field for a time, whose keys depend on the locale.
func (b *browser) pick(id, value string) {
	b.t.Helper()
	const set = `((e) => { e.value = %q; return e.dispatchEvent(new Event("input", {bubbles: true})) })(document.getElementById(%q))`
	run(b, chromedp.Evaluate[bool](fmt.Sprintf(set, value, id)))
}

// program is a consumer with the Go library, which fails on orders whose note is "poison".
type program struct {
	mu      sync.Mutex
	handled []uint64
	stop    func()
}

func (f *fixture) runProgram(name string) *program {
	p := &program{}
	f.run(p, name, handler.Table[order]{Pattern: "shop.orders", OnInsert: func(_ context.Context, _ handler.Event, o order) error {
		if o.isPoison() {
			return errors.New("a bad order")
		}
		p.note(o.ID)
		return nil
	}})
	return p
}

type order struct {
	ID   uint64
	Note *string
}

func (o order) isPoison() bool { return o.Note != nil && *o.Note == "poison" }

func (p *program) note(id uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handled = append(p.handled, id)
}

func (f *fixture) run(p *program, name string, table handler.AnyTable) {
	js := f.nats.JetStream(f.t)
	ctx, cancel := context.WithCancel(f.t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		config := handler.Config{Env: f.Name, Name: name, Logger: slog.New(slog.DiscardHandler)}
		if err := handler.Run(ctx, js, config, table); err != nil && ctx.Err() == nil {
			f.t.Errorf("%s has ended: %v", name, err)
		}
	})
	p.stop = func() { cancel(); wg.Wait() }
	f.t.Cleanup(p.stop)
}

func (p *program) await(t *testing.T, want ...uint64) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("the program to handle ", want), func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !slices.Equal(p.handled, want) {
			return fmt.Errorf("it has handled %v", p.handled)
		}
		return nil
	})
}

func TestPageSkipsAndRewinds(t *testing.T) {
	t.Parallel()
	f, a := newShop(t, unchanged, nil)
	const name, odd = "mailer", "<img&billing#?"
	mailer := f.runProgram(name)
	f.addConsumer(odd, event.Subjects(f.Name))
	f.mysql.Exec(t, "INSERT shop.orders VALUES (1, 'a')", "INSERT shop.orders VALUES (2, 'poison')", "INSERT shop.orders VALUES (3, 'c')")
	f.open(a.URL)
	f.sees("#consumers", name, "Stuck on message", "(insert shop.orders) since", "Running", "Skip", odd, "No instance is running")
	f.sees("#warnings", "Consumer "+name+" is stuck.")
	f.inspect("stuck")

	t.Log("a skip shows its plan, without the row, and Enter does not agree to it")
	f.click(`[aria-label^="Skip "]`)
	f.sees("#move", "Skip the event that "+name, "insert shop.orders", "Stuck since")
	f.inspect("skip")
	_, plan := a.Request(t, "POST", "/v1/consumers/mailer/skip/plan", "")
	if !strings.Contains(string(plan), `"orders"`) || strings.Contains(string(plan), "poison") {
		t.Errorf("the plan is %s", plan)
	}
	f.press(kb.Enter)
	f.until(`!document.getElementById("move").open && document.activeElement.innerText == "Skip"`)
	mailer.await(t, 1)

	f.press(kb.Enter)
	f.sees("#move-plan", "insert shop.orders")
	f.enter("move-who", "Ada"+kb.Enter)
	f.sees("#move", "Done", name+" has passed over message")
	mailer.await(t, 1, 3)
	f.press(kb.Enter)
	f.until(`!/stuck/i.test(document.body.innerText)`)

	t.Log("a rewind is planned anew when its target changes")
	f.click(`[aria-label^="Rewind <"]`)
	f.enter("move-sequence", "9,999"+kb.Enter)
	f.sees("#move-refusal", odd, "9999 would move it forward")
	f.press(kb.Escape)
	f.click(`[aria-label="Rewind mailer"]`)
	f.enter("move-sequence", "soon"+kb.Enter)
	f.requireFieldError("move-sequence")
	f.enter("move-sequence", kb.Backspace)
	f.pick("move-time", "2020-01-01T00:00")
	f.click("#move-proceed")
	f.sees("#move-plan", "4 events", "Before you do", "lower its marks") // with the CREATE TABLE
	f.inspect("rewind")
	f.pick("move-time", "")
	f.sees("#move-proceed", "Show the plan")
	last, err := f.stream().GetLastMsgForSubject(t.Context(), event.Subject(f.Name, "shop", "orders", event.Insert))
	if err != nil {
		t.Fatal(err)
	}
	f.enter("move-sequence", fmt.Sprint(last.Sequence, kb.Enter))
	f.sees("#move-plan", "1 event")
	f.click("#move-proceed")
	f.sees("#move", "Done", "gets 1 event again")
	mailer.await(t, 1, 3, 3)

	for _, order := range []string{"skip", "rewind"} {
		if log := a.Log(t); !regexp.MustCompile(`order\W+` + order + `.*mailer.*Ada, on the status page \(127`).MatchString(log) {
			t.Errorf("the log does not say who ordered the %s:\n%s", order, log)
		}
	}
	f.nats.RequireNoRefusal(t)

	t.Log("without a token the page sends no key, and gives a command that finds the row")
	f.click("#move-cancel")
	f.sees("#find-card", "no admin.token", "Show the command")
	f.mysql.Exec(t, "CREATE TABLE shop.tags (name VARCHAR(20) PRIMARY KEY)", "INSERT shop.tags VALUES ('-it''s $HOME')")
	f.sees("#tables", "shop.tags")
	f.enter("find-table", "shop.tags")
	f.enter("find-key", "-it's $HOME"+kb.Enter)
	f.sees("#find-result", "binlogd find")
	f.inspect("find-command")
	f.until(`!performance.getEntriesByType("resource").some((r) => r.name.includes("v1/search"))`)
	line := "BINLOGD_NATS_URL=" + f.nats.URL() + " " + f.visible("#find-result code")
	if out, err := f.shell(line, ""); err != nil || !containsAll(out, "insert", "pending: "+odd) {
		t.Errorf("%s gives %v:\n%s", line, err, out)
	}
}

func TestPageFindsARow(t *testing.T) {
	t.Parallel()
	f, a := newShop(t, unchanged, rig.Settings{
		"admin.token": pageToken, "shape.hash_columns": "shop.people.email", "shape.hash_key": strings.Repeat("0123456789abcdef", 4),
	})
	const id = "18446744073709551615"
	mailer := f.runProgram("mailer")
	f.addConsumer("billing", event.Subjects(f.Name))
	f.mysql.Exec(t, "CREATE TABLE shop.people (email VARCHAR(50) PRIMARY KEY)", "INSERT shop.people VALUES ('ada@example.com')",
		"CREATE TABLE shop.lines (a INT, b INT, n INT, v LONGTEXT, PRIMARY KEY (a, b))", "INSERT shop.lines VALUES (7, 2, 0, '')")
	f.mysql.Exec(t, slices.Repeat([]string{"UPDATE shop.lines SET n = n + 1"}, 104)...)
	f.mysql.Exec(t, "INSERT shop.lines VALUES (8, 1, 0, REPEAT('x', 2 << 20))", "INSERT shop.orders VALUES ("+id+", '<img src=x>')",
		"UPDATE shop.orders SET note = 'paid'", "INSERT shop.orders VALUES (1, 'a')")
	mailer.await(t, 1<<64-1, 1)
	mailer.stop()
	f.logIn(a)
	search := func(table, key string) {
		f.enter("find-table", table)
		f.enter("find-key", key+kb.Enter)
	}

	search("shop.orders", id)
	f.sees("#find-card", "2 changes", "Update", "note", `"<img src=x>" → "paid"`, "Pending: billing",
		"Insert", "id", id, "Pending: billing", "Passed: mailer")
	f.inspect("found")

	search("shop.order", "7")
	f.sees("#find-card", "no change of that row", "Did you mean shop.orders?")
	f.inspect("not-found")
	search("shop.*", "7")
	f.requireFieldError("find-table")
	f.pick("find-until", "2020-01-01T00:00")
	search("shop.orders", id)
	f.sees("#find-card", "no change of that row", "What was committed after")
	f.pick("find-until", "")

	t.Log("the replica does not hash a key")
	search("shop.people", "ada@example.com")
	f.sees("#find-card", "no change of that row", "hashes nothing", "binlogd find --env prod shop.people ada@example.com")

	t.Log("an answer that is cut short says so")
	search("shop.lines", "7")
	f.requireFieldError("find-key")
	f.click("#find-more")
	f.press("2" + kb.Enter)
	f.sees("#find-card", "105 changes", "cut short", "latest 100 changes", "binlogd find --env prod shop.lines 7 2", "103 → 104")
	f.inspect("cut-short")
	f.enter("find-key", "8"+kb.Tab+"1"+kb.Enter)
	f.sees("#find-card", "1 change", "cut short", "1 large event", "shop.lines 8 1", "too large for a message")

	if log := a.Log(t); !strings.Contains(log, "admin search") || strings.Contains(log, id) || strings.Contains(log, "ada@") {
		t.Errorf("the log should have the searches, but no key:\n%s", log)
	}
	f.nats.RequireNoRefusal(t)

	t.Log("a search can be stopped")
	f.until(`{ // in one step, so that no answer can come first
		document.getElementById("find").requestSubmit();
		const stop = document.getElementById("find-stop");
		stop.focus();
		stop.click();
		document.activeElement.id == "find-go"
	}`)
	f.sees("#find-verdict", "was stopped")
	f.press(kb.Enter)
	f.sees("#find-verdict", "1 change")
}

func TestPageNamesAMissingPermission(t *testing.T) {
	t.Parallel()
	optional := regexp.MustCompile(`(?s)# Optional: the status page.*?\n  \]`)
	f, a := newShop(t, func(all string) string { return optional.ReplaceAllString(all, "]") }, rig.Settings{"admin.token": pageToken})
	f.addConsumer("billing", event.Subject(f.Name, "shop", "orders", event.Insert))
	f.mysql.Exec(t, "INSERT shop.orders VALUES (1, 'a')")
	f.logIn(a)
	f.matches("#consumers", `billing\s+1\s`)
	since := a.Status(t).Since

	f.enter("find-table", "shop.orders")
	f.enter("find-key", "1"+kb.Enter)
	f.sees("#find-result", "lacks a permission", "$JS.API.CONSUMER.CREATE.BINLOG_prod", "security.md", "binlogd find")
	f.click(`[aria-label="Rewind billing"]`)
	f.enter("move-sequence", "1"+kb.Enter)
	f.sees("#move-refusal", "lacks a permission", "$JS.API.CONSUMER.INFO.BINLOG_prod.billing")
	f.inspect("no-permission")

	f.mysql.Exec(t, "INSERT shop.orders VALUES (2, 'b')")
	f.matches("#consumers", `billing\s+2\s`)
	if s := a.Status(t); s.EnvState != api.Streaming || !s.Since.Equal(since) {
		t.Errorf("the stream was disturbed: it is %s since %v", s.EnvState, s.Since)
	}
}

func TestPageTakesAHangingBatchApart(t *testing.T) {
	t.Parallel()
	f, a := newShop(t, unchanged, nil)
	f.mysql.Exec(t, "INSERT shop.orders VALUES (1, 'a'), (2, 'poison'), (3, 'c')")
	stream := rig.NewStream(t, f.nats.JetStream(t).Conn(), f.Name)
	stream.AwaitLast(t, "shop", "orders", event.Insert, func(e event.Event) bool { return e.Commit })
	mailer := &program{}
	hangAtPoison := func(ctx context.Context, all []handler.Change[order]) error {
		for _, c := range all {
			if c.New.isPoison() {
				<-ctx.Done()
				return ctx.Err()
			}
		}
		for _, c := range all {
			mailer.note(c.New.ID)
		}
		return nil
	}
	f.run(mailer, "mailer", handler.Batch[order]{Pattern: "shop.orders", OnBatch: hangAtPoison})
	f.open(a.URL)
	f.sees("#consumers", "Stuck on a batch of 3")
	f.click(`[aria-label^="Skip "]`)
	f.sees("#move", "Take apart the batch that mailer", "3 events from message", "none is skipped yet")
	f.inspect("apart")
	f.click("#move-proceed")
	f.sees("#move", "Done", "one at a time")
	mailer.await(t, 1)
	f.click("#move-cancel")

	f.sees("#consumers", "Stuck on message")
	f.click(`[aria-label^="Skip "]`)
	f.sees("#move", "Skip the event that mailer", "insert shop.orders")
	f.click("#move-proceed")
	mailer.await(t, 1, 3)
}

// The library's durable has a bookmark, and the plain one has none.
func TestPageShowsConsumersWhoseEventsHaveExpired(t *testing.T) {
	t.Parallel()
	f, a := newShop(t, unchanged, nil)
	mailer := f.runProgram("mailer")
	f.mysql.Exec(t, "INSERT shop.orders VALUES (1, 'a')")
	mailer.await(t, 1)
	mailer.stop()
	f.addConsumer("billing", event.Subject(f.Name, "shop", "orders", event.Update))
	f.mysql.Exec(t, "INSERT shop.orders VALUES (2, 'b')", "UPDATE shop.orders SET note = 'c'")
	f.open(a.URL)
	f.matches("#consumers", `billing\s+2\s`)
	f.matches("#consumers", `mailer\s+[1-9]\s`)

	f.setLimits(func(c *jetstream.StreamConfig) { c.MaxAge, c.Duplicates = time.Second, time.Second })
	for _, name := range []string{"billing", "mailer"} {
		f.matches("#warnings", `Consumer `+name+` (has|may have) lost events\. The stream dropped message`)
		f.matches("#consumers", name+`\s+(Lost|May have lost) events`)
	}
	f.inspect("expired")
}

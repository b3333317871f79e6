//go:build page

package page

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestPageRefusesAStandbyThatCannotWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.Start(t, "a")
	since := a.Await(t, api.Streaming).Since
	f.open(a.URL)

	t.Log("a lone replica warns that there is no failover")
	f.sees("#warnings", api.NoStandby)
	f.requireOutput(a, "status", api.NoStandby)
	f.inspect("no-standby")

	long := "b-no-login.binlogd-headless.change-data-capture.svc.cluster.local"
	f.Start(t, long, rig.Settings{"source.url": strings.Replace(f.mysql.URL(), rig.Password, "wrong", 1)})
	f.Start(t, "c-no-nats", rig.Settings{"nats.url": rig.NATS(t, `authorization { token: "other" }`).URL()})
	f.Start(t, "d-astray", rig.Settings{"nats.url": rig.NATS(t).URL()})
	f.sees("#members", "Standby", "Standby", "Standby")
	f.until(`!/no failover/.test(document.body.innerText)`)

	t.Log("a phone shows the whole of each choice")
	f.click("#switchover")
	f.sees("#to", "Any standby", long, "c-no-nats", "d-astray")
	f.inspect("standbys")

	for _, c := range []struct{ node, why string }{{long, "Access denied"}, {"c-no-nats", "uthorization"}, {"d-astray", "nats.url"}} {
		f.click(fmt.Sprintf("#to [value='%s']", c.node))
		f.click("#proceed")
		f.sees("#refusal", "a stays the leader", c.node+" cannot take over", c.why)
	}
	f.click("#to [value='']")
	f.click("#proceed")
	f.sees("#refusal", long, "Access denied", "c-no-nats", "d-astray")
	f.inspect("standby-refused")
	f.click("#cancel")
	if out, err := f.shell("binlogd switchover --to "+long+" --admin "+a.URL, ""); err == nil || !strings.Contains(out, "Access denied") {
		t.Errorf("the command gives %v: %s", err, out)
	}
	if s := a.Status(t); s.State != api.Streaming || !s.Since.Equal(since) {
		t.Fatalf("the leader was interrupted: %+v", s)
	}

	t.Log("any standby is one that works")
	f.Start(t, "e")
	f.sees("#members", "Standby", "Standby", "Standby", "Standby")
	f.click("#switchover")
	f.click("#proceed")
	f.sees("#summary", "Streaming", "e leads")
	f.seesHistory("Streaming a", "Streaming e")
	f.sees("#changes", "switchover by status page")
}

func TestPageKeepsADisconnect(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, b := f.openAtStandby()

	t.Log("a wrong duration is shown at its field")
	f.click("#disconnect")
	f.press("Quick restart" + kb.Tab + "2" + kb.Enter)
	f.sees("#for-error", "Duration must be")
	f.requireFieldError("for")
	f.inspect("wrong-duration")

	t.Log("an order from elsewhere is shown, and is not cut short")
	a.Post(t, "/v1/disconnect", `{"by": "dba", "reason": "Restore"}`)
	since := a.Status(t).Since
	f.sees("#summary", "Disconnected", "Restore", "ordered by dba", "until someone connects")
	f.sees("#in-force", "already in force", "Restore", "dba", "until someone connects")
	f.press(kb.End + "m" + kb.Enter)
	f.sees("#refusal", "Nothing was changed")
	f.until(`!document.querySelector("[aria-invalid]")`)
	f.inspect("in-force")
	out, err := f.shell("binlogd disconnect --for 2m --admin "+b.URL, "")
	if err == nil || !containsAll(out, "dba", "Restore", "until someone connects", "--replace") {
		t.Errorf("the command gives %v: %s", err, out)
	}

	t.Log("one that shortens nothing joins it, and voids the consent to replace it")
	f.click("#replace")
	a.Post(t, "/v1/disconnect", `{"by": "cron", "reason": "Backup"}`)
	f.sees("#in-force", "Backup", "cron", "Restore", "Also ordered by dba")
	f.until(`!document.querySelector("#replace").checked`)
	f.requireOutput(b, "status", "cron", "Backup", "dba", "Restore")

	f.click("#replace")
	f.click("#for")
	f.press(kb.Home + "6" + kb.Tab + "on-call" + kb.Enter)
	f.until(`!document.querySelector("dialog").open`)
	f.sees("#summary", "Quick restart", "ordered by on-call, on the status page (127.0.0.1)", "until")
	if d := a.Status(t).Disconnect; d.Reason != "Quick restart" || d.Until.Sub(d.Since) != 62*time.Minute || len(d.Earlier) > 0 {
		t.Errorf("the order is %+v", d)
	}

	t.Log("its beginning outlasts a switchover, and every replica")
	a.Post(t, "/v1/switchover", "")
	f.seesSince(api.Disconnected, "b", since, a, b)
	a.Post(t, "/v1/connect", "")
	a.Post(t, "/v1/disconnect", "")
	since = b.Status(t).Since
	f.seesHistory("Streaming a", "Disconnected a", "Disconnected a", "Disconnected a", "Disconnected b", "Streaming b", "Disconnected b")
	f.inspect("history")

	t.Log("the last standby stops")
	a.Stop(t)
	f.sees("#warnings", api.NoStandby)
	b.Stop(t)
	b.Start(t)
	f.seesSince(api.Disconnected, "b", since, b)

	t.Log("without etcd, the leader refuses")
	a.Start(t)
	a.Await(t, api.Standby)
	f.until(`!/no failover/.test(document.body.innerText)`)
	f.etcd.Kill(t)
	for _, r := range f.Replicas {
		r.AwaitStatus(t, "lose etcd", func(s api.Status) bool { return s.Leader == "b" && containsAll(fmt.Sprint(s.Warnings), "etcd") })
		code, body := r.Request(t, http.MethodPost, "/v1/disconnect", `{"for": "2m"}`)
		if code != http.StatusConflict || !containsAll(string(body), "until someone connects") {
			t.Errorf("%s answers %d: %s", r.Node, code, body)
		}
	}
	f.requireOutput(a, "disconnect --for 1h --replace --reason Shorter", "Shorter")
	f.sees("#summary", "Shorter")
}

func TestPageShowsAndCancelsASnapshotOfARange(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Settings["shape.hash_columns"] = "shop.people.mail"
	f.Settings["shape.hash_key"] = strings.Repeat("k", 32)
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	// Statistics that are never renewed are like those of a table that was just filled.
	f.mysql.Unlogged(t, "CREATE TABLE shop.orders (id SERIAL PRIMARY KEY) STATS_AUTO_RECALC = 0",
		"INSERT INTO shop.orders VALUES ()"+strings.Repeat(", ()", 24999), "CREATE TABLE shop.people (mail VARCHAR(50) PRIMARY KEY)")
	f.open(a.URL)

	a.Post(t, "/v1/snapshots", `{"tables": ["shop.orders"], "from": 1000, "to": 2999, "rate": 10}`)
	f.matches("#snapshots", `(?s)Keys from 1000 up to 2999.*\s[1-9]\d+ of about 2,000 rows`)
	f.until(`document.querySelector("#snapshots progress").value < 0.5`)
	for _, command := range []string{"status", "snapshot list"} {
		f.requireOutput(a, command, "of about 2000 rows", "keys from 1000 up to 2999")
	}
	f.inspect("range")

	t.Log("a selection lasts while the figures around it change")
	f.selectText("#snapshots article > p:nth-child(2)")
	rows := f.visible("#snapshots")
	f.until(fmt.Sprintf(`document.querySelector("#snapshots").innerText != %q`, rows))
	a.Post(t, "/v1/snapshots", `{"tables": ["shop.orders"], "from": 2, "rate": 10}`)
	f.sees("#snapshots", "Running", "Queued")
	f.requireSelection("Keys from 1000 up to 2999")

	f.click("#snapshots button")
	f.sees("#confirm", "Cancel snapshot", "Let it run")
	f.inspect("range-cancel")
	f.click("#proceed")
	f.matches("#snapshots", `(?s)^Running.*Keys from 2\s.*\s[1-9]\d+ rows so far.*Cancelled.*up to 2999`)
	f.until(`document.querySelector("#snapshots progress").position == -1`)
	f.requireOutput(a, "status", "rows so far")

	t.Log("keys stay hidden, from all if their column is, and from other hosts if there is no token")
	code, body := a.Request(t, http.MethodPost, "/v1/snapshots", `{"tables": ["shop.people"], "from": "x@example.com"}`)
	if code != http.StatusBadRequest || strings.Contains(string(body), "x@example.com") {
		t.Errorf("a range of a hidden key gets %d: %s", code, body)
	}
	f.open(byName(a.URL))
	f.sees("#snapshots", "Running", "A range of keys", "Cancelled", "A range of keys")
	f.until(`!/Keys from/.test(document.body.innerText)`)
}

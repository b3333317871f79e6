//go:build page

package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// halt logs a change as a statement.
func (f *fixture) halt(id int) {
	f.mysql.Exec(f.t, "CREATE TABLE IF NOT EXISTS shop.orders (id INT PRIMARY KEY)", "SET SESSION binlog_format = STATEMENT",
		fmt.Sprintf("INSERT INTO shop.orders VALUES (%d)", id), "SET SESSION binlog_format = ROW")
	f.sees("#state", "Halted")
}

// copyRemedy presses the page's one prominent button, and returns what that has copied.
func (f *fixture) copyRemedy() string {
	f.t.Helper()
	f.until(`[...document.querySelectorAll(".primary")].filter((b) => b.checkVisibility()).map((b) => b.innerText).join() == "Copy"`)
	f.click("#reason .primary")
	f.sees("#reason .primary", "Copied")
	return f.paste()
}

func TestPageGivesAHaltsRemedy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, b := f.openAtStandby()
	f.halt(1)
	since := a.Status(t).Since
	f.sees("#orders", "Retry")
	f.until(`!document.querySelector("#connect").checkVisibility()`)
	f.until(`[...document.querySelectorAll(".command")].every((c) => !c.querySelector("var") != !c.querySelector("button"))`)
	f.inspect("remedy")

	t.Log("a selection and the halt's beginning outlast a change of leader")
	command := f.visible(".command code")
	f.selectText(".command code")
	a.Post(t, "/v1/connect", "")
	f.until(fmt.Sprintf(`document.querySelector("#since").innerText != %q`, f.visible("#since")))
	f.requireSelection(command)
	f.selectText("#changes tbody tr:last-child time")
	first := f.visible("#changes tbody tr:last-child time")
	a.Post(t, "/v1/switchover", "")
	f.seesSince(api.Halted, "b", since, a, b)
	f.seesHistory("Streaming a", "Halted a", "Halted b")
	f.requireSelection(first)
	a.Stop(t)
	b.Stop(t)
	b.Start(t)
	f.seesSince(api.Halted, "b", since, b)

	t.Log("the command runs as it is")
	copied := f.copyRemedy()
	f.requireOutput(b, "status", copied)
	if out, err := f.shell(copied, "y\n"); err != nil {
		t.Fatalf("%s gives %v: %s", copied, err, out)
	}
	f.sees("#state", "Streaming")

	t.Log("also from a page that has no clipboard, and may give no orders")
	f.open(byName(b.URL))
	f.until(`navigator.clipboard === undefined`)
	f.halt(2)
	if s := b.Status(t); !s.Since.After(since) {
		t.Errorf("a second halt has the first one's beginning, %v", s.Since)
	}
	f.sees(".command", "on the host of b")
	copied = f.copyRemedy()
	if out, err := f.shell(copied, "y\n"); err != nil {
		t.Fatalf("%s gives %v: %s", copied, err, out)
	}
	f.sees("#state", "Streaming")

	t.Log("so does SQL")
	b.Post(t, "/v1/disconnect", "")
	f.mysql.Unlogged(t, "SET GLOBAL binlog_format = MIXED")
	b.Post(t, "/v1/connect", "")
	f.sees(".command", "binlog_format", "on the source")
	f.inspect("remedy-sql")
	f.mysql.Unlogged(t, strings.Split(strings.TrimSuffix(f.copyRemedy(), ";"), ";")...)
	b.Post(t, "/v1/connect", "")
	f.sees("#state", "Streaming")
}

func TestPageRefusesAWrongTokenAndKeepsTheRightOneOutOfCommands(t *testing.T) {
	t.Parallel()
	const token = "s3cret-token"
	f := newFixture(t)
	f.Settings["admin.token"] = token
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	f.open(behindPrefix(t, a, token))
	f.sees("#state", "Token needed")
	f.press("wrong" + kb.Enter)
	f.sees("#state", "Wrong token")
	f.sees("#token-error", "refused")
	f.requireFieldError("token")
	f.inspect("wrong-token")
	f.press(token + kb.Enter)
	f.sees("#state", "Streaming")

	f.halt(1)
	copied := f.copyRemedy()
	if strings.Contains(copied+run(f.browser, chromedp.Evaluate[string](`document.body.innerText`)), token) {
		t.Errorf("the page gives the token away, perhaps in %s", copied)
	}
	// script gives the command a terminal.
	out, err := f.shell(fmt.Sprintf("script --quiet --return --command %q /dev/null", copied), token+"\ny\n")
	if err != nil || !strings.Contains(out, "admin.token for") {
		t.Fatalf("%s gives %v: %s", copied, err, out)
	}
	f.sees("#state", "Streaming")
}

func TestPageTellsOnceOfASourceThatHasStoppedReplicating(t *testing.T) {
	t.Parallel()
	const cause = "replication is not running"
	f := newFixture(t)
	replica := rig.MySQL(t)
	replica.Follow(t, f.mysql.Addr)
	replica.StopReplication(t)
	a := f.Start(t, "a", rig.Settings{"source.url": replica.URL()})
	a.AwaitStatus(t, "tell of it twice", func(s api.Status) bool {
		return strings.Contains(s.Error, cause) && slices.Contains(s.Warnings, s.Error)
	})
	f.open(a.URL)
	f.sees("#warnings", api.NoStandby)
	if page := f.visible("body"); strings.Count(page, cause) != 1+strings.Count(f.visible("#changes"), cause) {
		t.Errorf("the page shows:\n%s", page)
	}
}

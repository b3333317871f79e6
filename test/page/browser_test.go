//go:build page

package page

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// hostName leads the browser to loopback, but neither it nor binlogd takes the name for this host's.
const hostName = "replica.test"

func byName(url string) string { return strings.Replace(url, "127.0.0.1", hostName, 1) }

// browser is a headless Chromium with one tab.
type browser struct {
	t   *testing.T
	tab context.Context
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("these tests need Chromium: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(rig.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP "+hostName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // as root it does not start otherwise
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	if err := chromedp.Do(tab, chromedp.EmulateViewport(1150, 800)); err != nil {
		t.Fatal(err)
	}
	return &browser{t, tab}
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, rig.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// open loads a page, and begins to collect its errors and breaches of its policy.
func (b *browser) open(url string) {
	b.t.Helper()
	run(b, chromedp.Navigate(url))
	run(b, chromedp.Evaluate[bool](`window.faults = [];
		addEventListener("error", (e) => faults.push(e.message));
		addEventListener("unhandledrejection", (e) => faults.push(String(e.reason)));
		new ReportingObserver((reports) => faults.push(...reports.map((r) => JSON.stringify(r.body))),
			{types: ["csp-violation"], buffered: true}).observe();
		true`))
}

// click waits until no dialog is in the way: an order's effect can show before its answer has closed the dialog.
func (b *browser) click(selector string) {
	b.t.Helper()
	const usable = `((e) => !e.disabled && (document.querySelector(":modal")?.contains(e) ?? true))(document.querySelector(%q))`
	b.until(fmt.Sprintf(usable, selector))
	run(b, chromedp.Click(chromedp.CSS(selector)))
}

// press types into whatever has the focus.
func (b *browser) press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

func (b *browser) until(condition string) {
	b.t.Helper()
	rig.Eventually(b.t, condition, func() error {
		if !run(b, chromedp.Evaluate[bool](condition)) {
			return fmt.Errorf("the page shows %q", b.visible("body"))
		}
		return nil
	})
}

// visible returns an element's text, or nothing if it is hidden.
func (b *browser) visible(selector string) string {
	b.t.Helper()
	const visibleText = `((e) => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(visibleText, selector)))
}

// sees waits until an element shows the texts, in order.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, regexp.QuoteMeta(text))
	}
	b.matches(selector, "(?s)"+strings.Join(quoted, ".*"))
}

func (b *browser) matches(selector, pattern string) {
	b.t.Helper()
	want := regexp.MustCompile(pattern)
	rig.Eventually(b.t, selector+" to show "+pattern, func() error {
		if got := b.visible(selector); !want.MatchString(got) {
			return fmt.Errorf("it shows %q, under %q", got, b.visible("#summary"))
		}
		return nil
	})
}

// selectText selects from the first to the last character of an element, as a drag of the mouse would.
func (b *browser) selectText(selector string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[bool](fmt.Sprintf(`{
		const texts = document.createTreeWalker(document.querySelector(%q), NodeFilter.SHOW_TEXT);
		const first = texts.nextNode();
		while (texts.nextNode());
		getSelection().setBaseAndExtent(first, 0, texts.currentNode, texts.currentNode.length);
		true
	}`, selector)))
}

func (b *browser) requireSelection(want string) {
	b.t.Helper()
	if got := run(b, chromedp.Evaluate[string](`String(getSelection())`)); got != want {
		b.t.Errorf("the selection is %q, want %q", got, want)
	}
}

// paste returns what is on the clipboard.
func (b *browser) paste() string {
	b.t.Helper()
	run(b, chromedp.Evaluate[bool](`window.pad = document.body.appendChild(document.createElement("textarea")); pad.focus(); true`))
	key := input.DispatchKeyEventParams{Type: "keyDown", Commands: []string{"paste"}}
	if _, err := chromedp.Call(b.tab, input.DispatchKeyEvent, key); err != nil {
		b.t.Fatal(err)
	}
	b.until(`pad.value != ""`)
	return run(b, chromedp.Evaluate[string](`pad.remove(); pad.value`))
}

// requireFieldError waits until a field alone is marked as wrong, has the focus, and is described by the error just below it.
func (b *browser) requireFieldError(id string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`((field) => {
		const error = document.getElementById(field.getAttribute("aria-describedby").split(" ")[0]);
		const gap = error.getBoundingClientRect().top - field.getBoundingClientRect().bottom;
		return document.activeElement == field && field.ariaInvalid == "true" && document.querySelectorAll("[aria-invalid]").length == 1 &&
			error.role == "alert" && error.innerText != "" && gap >= 0 && gap < 20;
	})(document.getElementById(%q))`, id))
}

// inspect checks the page as it stands on a dark phone and a light desktop,
// and saves both pictures if BINLOGD_TEST_SCREENSHOTS names a directory.
func (b *browser) inspect(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "dark", 360}, {"desktop", "light", 1150}} {
		run(b, chromedp.EmulateViewport(screen.width, 800))
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}
		if _, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
			b.t.Fatal(err)
		}
		faults := run(b, chromedp.Evaluate[[]string](`[...faults,
			...[...document.querySelectorAll("html, .card, .scroll, dialog, .choice")].filter((e) => e.scrollWidth > e.clientWidth)
				.map((e) => (e.id || e.tagName) + " is too wide"),
			...[...document.querySelectorAll("main img, dialog img")].map(() => "a name became markup")]`))
		if len(faults) > 0 {
			b.t.Errorf("%s on a %s: %q", name, screen.name, faults)
		}
		if dir := os.Getenv("BINLOGD_TEST_SCREENSHOTS"); dir != "" {
			if err := os.WriteFile(filepath.Join(dir, name+"-"+screen.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}

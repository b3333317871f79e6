//go:build page

package page

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// openAtStandby starts the leader a and the standby b, and opens the standby's page.
func (f *fixture) openAtStandby() (a, b *rig.Replica) {
	f.t.Helper()
	a = f.Start(f.t, "a")
	a.Await(f.t, api.Streaming)
	b = f.Start(f.t, "b")
	f.open(b.URL)
	f.sees("#members", "Standby")
	return a, b
}

// shell runs a line in a shell that has binlogd on its path, and no settings.
func (f *fixture) shell(line, input string) (string, error) {
	dir := f.t.TempDir()
	if err := os.Symlink(rig.Binary(f.t), filepath.Join(dir, "binlogd")); err != nil {
		f.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(f.t.Context(), rig.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH")}, strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// requireOutput requires that a command of binlogd succeeds at r, and prints the texts.
func (f *fixture) requireOutput(r *rig.Replica, command string, texts ...string) {
	f.t.Helper()
	if out, err := f.shell("binlogd "+command+" --admin "+r.URL, ""); err != nil || !containsAll(out, texts...) {
		f.t.Errorf("%s gives %v, and should print %q:\n%s", command, err, texts, out)
	}
}

// seesSince requires that the page, and each replica's status, tell of a state that began at since.
func (f *fixture) seesSince(state api.State, leader string, since time.Time, replicas ...*rig.Replica) {
	f.t.Helper()
	for _, r := range replicas {
		s := r.AwaitStatus(f.t, "see "+leader+" lead", func(s api.Status) bool { return s.Leader == leader && s.EnvState == state })
		if !s.Since.Equal(since) {
			f.t.Errorf("%s says %s since %v, want %v", r.Node, state, s.Since, since)
		}
		f.requireOutput(r, "status", fmt.Sprintf("%s since %s", state, since.UTC().Format(time.RFC3339)))
	}
	f.matches("#members", `(?i)`+leader+`\s*leader\s+`+string(state))
	f.sees("#since", run(f.browser, chromedp.Evaluate[string](fmt.Sprintf(`new Date(%d).toLocaleTimeString()`, since.UnixMilli()))))
}

// seesHistory waits until the history has exactly these rows of state and leader, oldest first.
func (f *fixture) seesHistory(want ...string) {
	f.t.Helper()
	const rows = `[...document.querySelectorAll("#changes tbody tr")].reverse().map((r) => ({
		text: r.cells[1].innerText + " " + r.cells[2].innerText, at: Date.parse(r.querySelector("time").dateTime)}))`
	type row struct {
		Text string `json:"text"`
		At   int64  `json:"at"`
	}
	rig.Eventually(f.t, fmt.Sprintf("the history %q", want), func() error {
		shown := run(f.browser, chromedp.Evaluate[[]row](rows))
		var got []string
		for i, r := range shown {
			// On a busy machine, connecting can truly take long.
			lasted := i+1 < len(shown) && shown[i+1].At-r.At >= 5000
			if !lasted || !strings.HasPrefix(r.Text, "Connecting") {
				got = append(got, r.Text)
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("it is %q", f.visible("#changes"))
		}
		return nil
	})
}

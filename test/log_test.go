package test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

const droppedLines = "binlogd_log_lines_dropped_total"

// clogged is a binlogd whose standard output and error are a pipe that was full before it started.
type clogged struct {
	*rig.Replica // only for requests
	cmd          *exec.Cmd
	output       *os.File
}

func startClogged(t *testing.T, settings rig.Settings, args ...string) clogged {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	defer w.Close()
	t.Cleanup(func() { _ = r.Close() })
	for n := 1; n > 0; {
		must(t, w.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		n, err = w.WriteString(strings.Repeat("\n", 1<<20))
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("filling the pipe: %v", err)
		}
	}
	binary, addr := rig.Binary(t), rig.Addr(t)
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = mergedSettings(settings, rig.Settings{"node": "clogged", "admin.listen": addr}).Environ()
	cmd.Stdout, cmd.Stderr = w, w
	must(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // most have been awaited already
	})
	return clogged{Replica: &rig.Replica{Process: &rig.Process{Name: "clogged"}, URL: "http://" + addr}, cmd: cmd, output: r}
}

func (c clogged) await(t *testing.T, state api.State) {
	t.Helper()
	rig.Eventually(t, "the clogged replica to be "+string(state), func() error {
		if s, err := c.TryStatus(t.Context()); err != nil || s.State != state {
			return errors.Join(err, fmt.Errorf("it is %q: %s", s.State, s.Error))
		}
		return nil
	})
}

func (c clogged) stop(t *testing.T) {
	t.Helper()
	must(t, c.cmd.Process.Signal(syscall.SIGTERM))
	must(t, c.cmd.Wait())
}

func TestAFullPipeStopsNoReplica(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "clogged").steady()
	c := startClogged(t, f.Settings, "run")
	c.await(t, api.Streaming)
	f.ledger.Sync(t, f.stream)
	c.Post(t, "/v1/disconnect", "")
	c.await(t, api.Disconnected)
	c.Post(t, "/v1/connect", "")
	c.await(t, api.Streaming)
	b := f.Start(t, "b")
	b.Await(t, api.Standby)
	c.stop(t)
	b.Await(t, api.Streaming)
	f.ledger.Audit(t, f.stream)
}

func TestAFullPipeStopsNeitherDevNorAFailure(t *testing.T) {
	t.Parallel()
	wrong := startClogged(t, rig.Settings{}, "run")
	dev := startClogged(t, mergedSettings(patient(), rig.Settings{"tables.include": "nothing.*"}), "dev", "--source", shared.mysql.URL(),
		"--data-dir", t.TempDir(), "--env", uniqueName("clogged"), "--etcd-port", "0", "--nats-port", "0")
	dev.await(t, api.Streaming)
	dev.stop(t)
	if err := wrong.cmd.Wait(); wrong.cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("a replica without settings ends with %v, want exit code 2", err)
	}
}

func TestDroppedLinesAreCountedAndToldOf(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "dropped").steady()
	c := startClogged(t, mergedSettings(f.Settings, rig.Settings{"log.format": "json"}), "run")
	c.await(t, api.Streaming)
	// An order from another site's page is refused, with a line in the log.
	order, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+"/v1/"+strings.Repeat("x", 100), nil)
	must(t, err)
	order.Header.Set("Sec-Fetch-Site", "cross-site")
	for c.Metrics(t).Sum(droppedLines) == 0 {
		for range 200 {
			answer, err := http.DefaultClient.Do(order)
			must(t, err)
			_, err = io.Copy(io.Discard, answer.Body)
			must(t, errors.Join(err, answer.Body.Close()))
		}
	}
	f.ledger.Audit(t, f.stream)

	var notice struct{ Lines float64 }
	lines := bufio.NewScanner(c.output)
	for notice.Lines == 0 {
		if !lines.Scan() {
			t.Fatal("the log ends without telling of the gap")
		}
		if lines.Text() != "" {
			must(t, json.Unmarshal(lines.Bytes(), &notice))
		}
	}
	if counted := c.Metrics(t).Sum(droppedLines); counted != notice.Lines {
		t.Errorf("the log tells of %v lines, and the counter of %v", notice.Lines, counted)
	}
	c.stop(t)
	for !strings.Contains(lines.Text(), `"state":"stopping"`) {
		if !lines.Scan() {
			t.Fatal("the log lacks the replica's last lines")
		}
	}
}

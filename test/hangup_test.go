package test

import (
	"bufio"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// startPiped runs a replica after a prefix such as nohup, and closes the pipe of its log once it streams.
func (f *fixture) startPiped(t *testing.T, prefix ...string) *exec.Cmd {
	t.Helper()
	args := slices.Concat(prefix, []string{rig.Binary(t), "run", "--node", "piped", "--admin-listen", "127.0.0.1:0"})
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = f.Settings.Environ()
	log, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "state=streaming"); {
		if !lines.Scan() {
			t.Fatal("the replica ended before it streamed")
		}
	}
	must(t, log.Close())
	return cmd
}

func TestAHangupIsATidyStop(t *testing.T) {
	t.Parallel()
	t.Run("run", func(t *testing.T) {
		f := shared.newFixture(t, "hangup").steady()
		leader := f.startPiped(t)
		must(t, leader.Process.Signal(syscall.SIGHUP))
		must(t, leader.Wait())
		if leases := f.leases(t); len(leases) > 0 {
			t.Errorf("it has left the leases %v", leases)
		}
	})
	t.Run("under nohup", func(t *testing.T) {
		f := shared.newFixture(t, "nohup").steady()
		leader := f.startPiped(t, "nohup")
		must(t, leader.Process.Signal(syscall.SIGHUP))
		f.ledger.Sync(t, f.stream)
		if s := f.Start(t, "b").Await(t, api.Standby); s.Leader != "piped" || s.EnvState != api.Streaming {
			t.Errorf("after the signal the status is %+v", s)
		}
	})
	t.Run("dev", func(t *testing.T) {
		dev := invoke(t, rig.Settings{"tables.include": "nothing.*"}, "dev", "--source", shared.mysql.URL(), "--data-dir", t.TempDir(),
			"--env", uniqueName("hangup"), "--etcd-port", "0", "--nats-port", "0", "--admin-listen", "127.0.0.1:0")
		dev.await(dev.stderr, "state=streaming")
		dev.interrupt(syscall.SIGHUP)
	})
}

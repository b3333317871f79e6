package test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestHealthCommandProbesItsOwnReplica(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "health")
	f.Settings["admin.token"] = rig.Password
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	addr := strings.TrimPrefix(r.URL, "http://")
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		t.Fatal(err)
	}
	for _, listen := range []string{addr, ":" + port, "0.0.0.0:" + port, "[::]:" + port} {
		invoke(t, rig.Settings{"admin.listen": listen}, "health").exit(0, "")
	}
	invoke(t, nil, "health", "--admin-listen", "127.0.0.1:0").exit(2, "no fixed port")

	r.Freeze(t)
	invoke(t, nil, "health", "--admin-listen", addr).exit(1, "within 3s")
	r.Kill(t)
	invoke(t, nil, "health", "--admin-listen", addr).exit(1, "no answer from "+r.URL)

	unwell := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer unwell.Close()
	invoke(t, nil, "health", "--admin-listen", unwell.URL).exit(1, "answered HTTP 503")
}

func TestShellCompletion(t *testing.T) {
	t.Parallel()
	hooks := map[string]string{"bash": "-F __start_binlogd binlogd", "zsh": "#compdef binlogd", "fish": "complete -c binlogd"}
	for shell, hook := range hooks {
		if script := invoke(t, nil, "completion", shell).exit(0, ""); !strings.Contains(script, hook) {
			t.Errorf("the script for %s lacks %q", shell, hook)
		}
	}
	// This is the question that each script asks.
	for line, want := range map[string]string{"sw": "switchover", "position sk": "skip", "run --etcd-l": "--etcd-lease-ttl"} {
		answer := invoke(t, nil, append([]string{"__completeNoDesc"}, strings.Fields(line)...)...).exit(0, "")
		if !slices.Contains(strings.Fields(answer), want) {
			t.Errorf("%q completes to %q, want %s", line, answer, want)
		}
	}
}

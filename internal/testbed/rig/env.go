package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/binlogd/binlogd/internal/api"
)

var (
	plainBinary = sync.OnceValues(func() (string, error) { return buildBinlogd("binlogd") })
	raceBinary  = sync.OnceValues(func() (string, error) { return buildBinlogd("binlogd-race", "-race") })
)

func buildBinlogd(name string, flags ...string) (string, error) {
	if err := visitSources(); err != nil {
		return "", err
	}
	return goBuild(name, "github.com/binlogd/binlogd/cmd/binlogd", flags...)
}

// visitSources lists the checkout's directories. go test notes what a test
// opens, so a cached result then expires when the binary's sources change.
func visitSources() error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != root && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
}

// Binary builds binlogd, once for each process, and returns its path. It has
// the race detector if the caller does.
func Binary(t T) string {
	t.Helper()
	if !raceEnabled {
		return PlainBinary(t)
	}
	path, err := raceBinary()
	must(t, "build binlogd", err)
	return path
}

// PlainBinary is Binary without the race detector, which takes seconds for each megabyte of a row.
func PlainBinary(t T) string {
	t.Helper()
	path, err := plainBinary()
	must(t, "build binlogd", err)
	return path
}

// Settings are binlogd's settings by key, such as "tables.include".
type Settings map[string]string

// LongLease is the etcd.lease_ttl of tests that never wait for a lease to end. A request
// to etcd gets a quarter of it; by default, a stall of two seconds makes an order fail.
const LongLease = "1m"

// Environ returns this process's variables, with s in place of any for binlogd.
func (s Settings) Environ() []string {
	// By default the race detector sleeps for a second at exit.
	env := append(environWithout("BINLOGD_"), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	for _, key := range slices.Sorted(maps.Keys(s)) {
		env = append(env, "BINLOGD_"+strings.ToUpper(strings.ReplaceAll(key, ".", "_"))+"="+s[key])
	}
	return env
}

// Env is one binlogd environment and its replicas.
type Env struct {
	Name string
	// Settings are shared by the replicas that are added from now on.
	Settings Settings
	Replicas []*Replica
	// Plain makes them run PlainBinary.
	Plain bool
}

// NewEnv describes an environment. It starts nothing.
func NewEnv(name, sourceURL string, etcdEndpoints []string, natsURL string) *Env {
	return &Env{Name: name, Settings: Settings{
		"env":            name,
		"source.url":     sourceURL,
		"etcd.endpoints": strings.Join(etcdEndpoints, ","),
		"nats.url":       natsURL,
	}}
}

// Start adds a replica and waits until it answers /healthz.
func (e *Env) Start(t T, node string, overrides ...Settings) *Replica {
	t.Helper()
	r := e.Add(t, node, overrides...)
	r.Start(t)
	return r
}

// Add prepares a replica without starting it. In cleanup, t fails if the
// replica has logged a data race, the source's password or a Ledger's rows.
func (e *Env) Add(t T, node string, overrides ...Settings) *Replica {
	t.Helper()
	addr := Addr(t)
	r := &Replica{Node: node, URL: "http://" + addr, settings: maps.Clone(e.Settings)}
	binary := Binary
	if e.Plain {
		binary = PlainBinary
	}
	r.Process = newProcess(t, "binlogd "+e.Name+"/"+node, TempDir(t), binary(t), "run")
	r.ready = func(t T) error { return probe(t.Context(), r.URL+"/healthz") }
	r.Set(Settings{"node": node, "admin.listen": addr})
	for _, s := range overrides {
		r.Set(s)
	}
	t.Cleanup(func() { r.checkLog(t) })
	e.Replicas = append(e.Replicas, r)
	return r
}

// Await waits until a running replica says that it is in state, and returns
// it. Frozen replicas slow it down, since each is asked in turn.
func (e *Env) Await(t T, state api.State) *Replica {
	t.Helper()
	var found *Replica
	Eventually(t, fmt.Sprintf("a replica of %s to be %s", e.Name, state), func() error {
		var seen []error
		for _, r := range e.Replicas {
			if !r.Running() {
				continue
			}
			status, err := r.TryStatus(t.Context())
			if err == nil && status.State == state {
				found = r
				return nil
			}
			if err == nil {
				err = errors.New(describe(status))
			}
			seen = append(seen, fmt.Errorf("%s: %w", r.Node, err))
		}
		if len(seen) == 0 {
			t.Fatalf("no replica of %s is running", e.Name)
		}
		return errors.Join(seen...)
	})
	return found
}

//go:build upgrade

// Package upgrade holds the checkout to what the release promised. The release
// is the commit named in the file RELEASE.
//
// Replicas and consumers of the two builds must be able to replace each other
// with no change lost, repeated or out of order. Every setting, command, flag,
// route, metric and exported Go name of the release must still work. The lists
// of those come from the release itself, so none is kept here.
package upgrade

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// build is one version of binlogd.
type build struct {
	// name is also the version that the binary reports.
	name string
	// dir is the root of its source.
	dir    string
	binary string
	// instance is testdata/instance, with this build's library.
	instance string
}

// The two builds. TestMain sets them.
var released, present build

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		root, err := filepath.Abs("../..")
		check(t, err)
		released = newBuild(t, "released", rig.Release(t))
		present = newBuild(t, "present", root)
	})
}

func newBuild(t rig.T, name, dir string) build {
	t.Helper()
	b := build{name: name, dir: dir}
	b.binary = b.compile(t, "binlogd", "-ldflags=-X main.version="+name, "./cmd/binlogd")
	b.instance = b.compile(t, "instance", testdata(t, "instance/main.go"))
	return b
}

// compile runs go build in the build's module, and returns the program's path.
// A file from outside the module is compiled against the module's packages too.
func (b build) compile(t rig.T, program string, args ...string) string {
	t.Helper()
	path := filepath.Join(rig.TempDir(t), program)
	run(t, b.dir, "go", append([]string{"build", "-buildvcs=false", "-o", path}, args...)...)
	return path
}

// read returns a file of the build's source.
func (b build) read(t rig.T, path string) string {
	t.Helper()
	return rig.ReadFile(t, filepath.Join(b.dir, path))
}

// start adds a replica of this build to env.
func (b build) start(t rig.T, env *rig.Env, node string) *rig.Replica {
	t.Helper()
	r := env.Add(t, node)
	r.SetBinary(b.binary)
	r.Start(t)
	return r
}

// newEnv starts the servers for an environment, and returns it without replicas.
func newEnv(t rig.T, mysqlFlags ...string) (*rig.Env, *rig.MySQLServer, *rig.NATSServers) {
	t.Helper()
	mysql := rig.MySQL(t, mysqlFlags...)
	nats := rig.NATS(t)
	env := rig.NewEnv("prod", mysql.URL(), rig.Etcd(t).Endpoints(), nats.URL())
	// A busy machine must not move the leadership. The lease outlasts every wait,
	// so a killed leader can be replaced only by the other build's fast takeover.
	env.Settings["etcd.lease_ttl"] = "5m"
	env.Settings["source.timeout"] = "30s"
	env.Settings["nats.timeout"] = "30s"
	return env, mysql, nats
}

// run requires a command to succeed in dir, and returns its standard output.
func run(t rig.T, dir, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s in %s: %v\n%s", cmd, dir, err, &stderr)
	}
	return string(out)
}

func testdata(t rig.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", path))
	check(t, err)
	return path
}

func check(t rig.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

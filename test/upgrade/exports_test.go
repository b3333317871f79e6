//go:build upgrade

package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// apidiffVersion is installed like the linter, so that its needs do not raise the versions of the product's modules.
const apidiffVersion = "v0.0.0-20261211212107-2c960c75c82f"

// accepted holds what apidiff reports, by package, although a program written for the release still compiles and works.
var accepted = map[string][]string{
	// It is an upper bound, which callers subtract from a limit. It has grown by the witness header.
	"github.com/binlogd/binlogd/sink": {"HeaderRoom: value changed from 128 to 240"},
}

func TestExportedGoNames(t *testing.T) {
	t.Parallel()
	apidiff := installAPIDiff(t)
	for _, pkg := range publicPackages(t, released) {
		exports := filepath.Join(t.TempDir(), "exports")
		run(t, released.dir, apidiff, "-w", exports, pkg)
		var changes []string
		for line := range strings.Lines(run(t, present.dir, apidiff, "-incompatible", exports, pkg)) {
			changes = append(changes, strings.TrimSpace(strings.TrimPrefix(line, "- ")))
		}
		for _, change := range changes {
			if !slices.Contains(accepted[pkg], change) {
				t.Errorf("%s: %s", pkg, change)
			}
		}
		for _, change := range accepted[pkg] {
			if !slices.Contains(changes, change) {
				t.Errorf("%s: apidiff no longer reports %q; take it out of the accepted changes", pkg, change)
			}
		}
	}
}

// publicPackages lists the packages that another module can import.
func publicPackages(t *testing.T, b build) []string {
	t.Helper()
	const libraries = `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`
	packages := strings.Fields(run(t, b.dir, "go", "list", "-f", libraries, "./..."))
	packages = slices.DeleteFunc(packages, func(path string) bool { return strings.Contains(path, "/internal/") })
	if len(packages) == 0 {
		t.Fatalf("%s has no public packages", b.dir)
	}
	return packages
}

func installAPIDiff(t rig.T) string {
	t.Helper()
	path := filepath.Join(present.dir, ".tools", "apidiff-"+apidiffVersion, "apidiff")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	cmd := exec.CommandContext(t.Context(), "go", "install", "golang.org/x/exp/cmd/apidiff@"+apidiffVersion)
	cmd.Env = append(os.Environ(), "GOBIN="+filepath.Dir(path))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return path
}

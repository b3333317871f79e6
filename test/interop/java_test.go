//go:build interop

package interop

import (
	"sync"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// maven runs mvn in dir, and fails t if it does. Calls take turns.
func maven(t *testing.T, dir string, args ...string) {
	t.Helper()
	rig.Maven(t, dir, args...)
}

var javaInstall struct {
	sync.Mutex
	done bool
}

// installJava puts the libraries into the local repository, as a user does before building against them.
func installJava(t *testing.T) {
	t.Helper()
	javaInstall.Lock()
	defer javaInstall.Unlock()
	if !javaInstall.done {
		maven(t, "../../clients/java", "install", "-DskipTests")
		javaInstall.done = true
	}
}

package rig

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Maven runs mvn in dir. All calls from one checkout take turns,
// since two Mavens that fill one local repository can spoil each other's downloads.
func Maven(t T, dir string, args ...string) {
	t.Helper()
	_, err := provide("maven", func(string) error {
		cmd := exec.CommandContext(t.Context(), "mvn", append([]string{"--batch-mode", "--quiet"}, args...)...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			// The cause comes before Maven's long advice, so the last few lines would not do.
			return fmt.Errorf("%w\n%s", err, lastLines(string(out), 200))
		}
		return nil
	})
	must(t, "mvn "+strings.Join(args, " "), err)
}

// JavaDriver builds clients/java/driver with the checkout's library, and returns its class path. It installs nothing.
func JavaDriver(t T) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, "find the checkout", err)
	dir := filepath.Join(root, "clients", "java")
	Maven(t, dir, "-Pdriver", "--projects", "driver", "--also-make", "-Dmaven.test.skip", "package")
	return filepath.Join(dir, "driver", "target", "lib", "*")
}

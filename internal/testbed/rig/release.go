package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Release returns a directory with the source of the commit that test/upgrade/RELEASE names.
// Its path is always the same, so that Go's build cache serves later runs.
func Release(t T) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, "find the checkout", err)
	commit := strings.TrimSpace(ReadFile(t, filepath.Join(root, "test/upgrade/RELEASE")))
	dir, err := provide("release-"+commit, func(dir string) error {
		if exists(dir) {
			return nil
		}
		return exportCommit(t, root, commit, dir)
	})
	must(t, "export the release", err)
	return dir
}

func exportCommit(t T, root, commit, dir string) error {
	archive := filepath.Join(TempDir(t), "release.tar")
	if _, err := output(exec.CommandContext(t.Context(), "git", "-C", root, "archive", "--output", archive, commit)); err != nil {
		return fmt.Errorf("it is built from commit %s; use a clone with the whole history, or run git fetch --unshallow: %w", commit, err)
	}
	// The directory gets its name last, so that an interrupted run leaves no half of it.
	unfinished, err := os.MkdirTemp(filepath.Dir(dir), "unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(unfinished)
	if _, err := output(exec.CommandContext(t.Context(), "tar", "-C", unfinished, "-xf", archive)); err != nil {
		return err
	}
	return os.Rename(unfinished, dir)
}

// BuildFiles compiles a program from files of the checkout, against the packages of the module in dir.
// That is the checkout itself if dir is empty.
func BuildFiles(t T, dir string, files ...string) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, "find the checkout", err)
	program := filepath.Join(TempDir(t), filepath.Base(filepath.Dir(files[0])))
	cmd := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", program)
	for _, file := range files {
		cmd.Args = append(cmd.Args, filepath.Join(root, file))
	}
	cmd.Dir = dir
	_, err = output(cmd)
	must(t, "build "+files[0], err)
	return program
}

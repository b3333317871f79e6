package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// moduleRoot finds the checkout that holds the working directory.
func moduleRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("no go.mod above the working directory: run this inside a checkout of binlogd")
		}
		dir = filepath.Dir(dir)
	}
}

// provide calls prepare with the path of name under .tools, and returns that
// path. A file lock keeps out other processes, since go test starts several
// packages at once.
func provide(name string, prepare func(path string) error) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, ".tools", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	return path, prepare(path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// output runs a command to its end. A failure quotes what it printed.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, lastLines(string(out), 30))
	}
	return string(out), nil
}

// goBuild builds a main package into .tools/bin. Go leaves an up-to-date binary alone.
func goBuild(name, pkg string, flags ...string) (string, error) {
	return provide(filepath.Join("bin", name), func(path string) error {
		args := append([]string{"build", "-buildvcs=false", "-o", path}, flags...)
		_, err := output(exec.CommandContext(context.Background(), "go", append(args, pkg)...))
		return err
	})
}

// Command binlogd publishes MySQL row changes to NATS JetStream.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/binlogd/binlogd/internal/cli"
)

// version is stamped with -ldflags "-X main.version=...".
var version string

func main() {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // asking for it would undo nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	program := cli.Program{Version: version, Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	code := program.Main(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}

// Command binlogd publishes MySQL row changes to NATS JetStream.
package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"google.golang.org/grpc/grpclog"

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
	program := cli.Program{
		Version: version, Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		RedirectLibraries: redirectLibraries,
	}
	code := program.Main(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}

// redirectLibraries takes over the loggers of the process: that of package log, which net/http and go-mysql use, and gRPC's.
func redirectLibraries(log *slog.Logger) {
	slog.SetDefault(log)
	slog.SetLogLoggerLevel(slog.LevelWarn)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, slog.NewLogLogger(log.Handler(), slog.LevelError).Writer()))
}

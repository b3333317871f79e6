package cli

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/binlogd/binlogd/internal/cli/logqueue"
	"github.com/binlogd/binlogd/internal/config"
)

const (
	// logBacklog is how many bytes of the log may wait for standard error.
	logBacklog = 1 << 20
	// outputPatience is how long a replica waits for its output as it starts or exits.
	outputPatience = 2 * time.Second
)

// replicaLog is a log that never makes its writers wait.
type replicaLog struct {
	*slog.Logger
	queue *logqueue.Queue
}

// openLog returns the log of a command that runs a replica. The caller must close it.
func (p Program) openLog(cfg config.Config) replicaLog {
	// A hangup also ends the reader of a piped log, and the next line would then kill the replica before its handover.
	signal.Ignore(syscall.SIGPIPE)
	queue := logqueue.New(p.Stderr, logBacklog, func(dropped uint64) []byte {
		record := slog.NewRecord(time.Now(), slog.LevelWarn, "the log could not be written, and lines were dropped", 0)
		record.Add("env", cfg.Env, "node", cfg.Node, "lines", dropped)
		var line bytes.Buffer
		_ = logHandler(&line, cfg.Log).Handle(context.Background(), record) // at any log.level; a buffer takes all
		return line.Bytes()
	})
	log := replicaLog{Logger: slog.New(logHandler(queue, cfg.Log)), queue: queue}
	if p.RedirectLibraries != nil {
		p.RedirectLibraries(log.Logger)
	}
	return log
}

func logHandler(w io.Writer, c config.Log) slog.Handler {
	options := &slog.HandlerOptions{Level: c.Level}
	if c.Format == "json" {
		return slog.NewJSONHandler(w, options)
	}
	return slog.NewTextHandler(w, options)
}

func (l replicaLog) close() { l.queue.Close(outputPatience) }

func (l replicaLog) metric() prometheus.Collector {
	return prometheus.NewCounterFunc(
		prometheus.CounterOpts{Name: "binlogd_log_lines_dropped_total", Help: "Lines of the log that could not be written."},
		func() float64 { return float64(l.queue.Dropped()) })
}

// impatient is an output for the few words that a replica prints outside its log. It stops waiting for a write that stalls.
type impatient struct{ out io.Writer }

func (w impatient) Write(text []byte) (int, error) {
	queue := logqueue.New(w.out, len(text), func(uint64) []byte { return nil })
	defer queue.Close(outputPatience)
	return queue.Write(text)
}

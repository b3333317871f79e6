// Package dev runs etcd and NATS inside the process, on loopback, so that
// binlogd can be tried with nothing but a database.
//
// The servers listen on loopback alone, since they have no passwords. A lock keeps a second process out of their data.
package dev

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = time.Minute
)

// Options says where the servers listen and keep their state.
type Options struct {
	DataDir  string       // created if missing
	EtcdPort int          // zero picks a free one
	NATSPort int          // zero picks a free one
	Log      *slog.Logger // for the NATS server's warnings and errors; nil discards them
}

// Servers is a running etcd server and a NATS server with JetStream.
type Servers struct {
	EtcdEndpoint string // http://127.0.0.1:port
	NATSURL      string // nats://127.0.0.1:port

	lock   *fileutil.LockedFile
	etcd   *embed.Etcd
	nats   *server.Server
	closed sync.Once
}

// Start returns once both servers answer. The context bounds only the start:
// they run until Close, so that a replica can still hand over after a signal.
func Start(ctx context.Context, o Options) (_ *Servers, err error) {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	s := &Servers{}
	s.lock, err = lock(o.DataDir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.startNATS(ctx, filepath.Join(o.DataDir, "nats"), o.NATSPort, o.Log); err != nil {
		return nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	if err := s.startEtcd(ctx, filepath.Join(o.DataDir, "etcd"), o.EtcdPort); err != nil {
		return nil, fmt.Errorf("start the embedded etcd server: %w", err)
	}
	return s, nil
}

// Close stops the servers and waits for them. Close their clients first:
// etcd waits some seconds for open watches.
func (s *Servers) Close() {
	s.closed.Do(func() {
		if s.etcd != nil {
			s.etcd.Close()
		}
		if s.nats != nil {
			s.nats.Shutdown()
			s.nats.WaitForShutdown()
		}
		_ = s.lock.Close() // nothing was written to it
	})
}

// lock claims the directory. Without it a second etcd would wait for the
// first in silence, and a second NATS would write to the same files.
func lock(dir string) (*fileutil.LockedFile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	f, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("another binlogd dev is using %s; stop it, join it with binlogd run, or choose another --data-dir", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	return f, nil
}

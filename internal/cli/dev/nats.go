package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func (s *Servers) startNATS(ctx context.Context, dir string, port int, log *slog.Logger) error {
	nats, err := server.NewServer(&server.Options{
		ServerName: "binlogd-dev",
		Host:       loopback,
		Port:       cmp.Or(port, server.RANDOM_PORT),
		JetStream:  true,
		StoreDir:   dir,
		NoSigs:     true,
	})
	if err != nil {
		return err
	}
	s.nats = nats
	fatal := make(chan error, 1)
	nats.SetLogger(natsLog{log.With("component", "embedded NATS"), fatal}, false, false)
	nats.Start()
	for ctx.Err() == nil {
		select {
		case err := <-fatal:
			if errors.Is(err, syscall.EADDRINUSE) {
				return fmt.Errorf("port %d is in use; choose another with --nats-port, or 0 for any", port)
			}
			return err
		default:
		}
		if nats.ReadyForConnections(50 * time.Millisecond) {
			s.NATSURL = nats.ClientURL()
			return nil
		}
	}
	return ctx.Err()
}

// natsLog passes on what matters of the server's log, which is also the only
// place where the server says why it could not start.
type natsLog struct {
	log   *slog.Logger
	fatal chan<- error
}

func (natsLog) Tracef(string, ...any)  {}
func (natsLog) Debugf(string, ...any)  {}
func (natsLog) Noticef(string, ...any) {}

func (l natsLog) Warnf(format string, args ...any)  { l.log.Warn(fmt.Sprintf(format, args...)) }
func (l natsLog) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

func (l natsLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	for _, arg := range args {
		if cause, ok := arg.(error); ok && errors.Is(cause, syscall.EADDRINUSE) {
			err = cause
		}
	}
	select {
	case l.fatal <- err:
	default:
		l.log.Error(err.Error())
	}
}

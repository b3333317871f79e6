// Package admin serves a replica's HTTP API and status page, and has the client that the commands use.
//
// Invariants:
//   - With admin.token, every request under /v1 needs it. Without, changes are taken only from this host.
//   - Every order is logged with the address that it came from, and runs to its end even if the client hangs up.
//   - Without admin.token there is no search. No key or row is logged.
//   - The page's files, the probes and the metrics need no token.
package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/binlogd/binlogd/internal/config"
)

const (
	maxBody = 64 << 10
	// orderTimeout is longer than a replica waits for an order to be confirmed,
	// so that the client hears the replica's own answer.
	orderTimeout = 30 * time.Second
)

// Server is a bound admin address.
type Server struct {
	listener  net.Listener
	scheme    string
	advertise string
}

// Listen binds the address, so that its URL is known before the replica starts.
func Listen(ctx context.Context, c config.Admin) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("admin.listen: %w; choose another address, or port 0 for any free one", err)
	}
	if c.TLS != nil {
		listener = tls.NewListener(listener, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.TLS.Certificate() },
		})
	}
	s := &Server{listener: listener, scheme: c.Scheme(), advertise: c.Advertise}
	if s.advertise == "" {
		s.advertise, err = advertised(s.scheme, listener.Addr().String())
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func advertised(scheme, bound string) (string, error) {
	host, port, err := net.SplitHostPort(bound)
	if err == nil && net.ParseIP(host).IsUnspecified() {
		host, err = os.Hostname()
	}
	if err != nil {
		return "", fmt.Errorf("admin.advertise is not set and cannot be derived: %w", err)
	}
	return baseURL(scheme, net.JoinHostPort(host, port)), nil
}

func baseURL(scheme, host string) string { return (&url.URL{Scheme: scheme, Host: host}).String() }

// URL returns the bound address.
func (s *Server) URL() string { return baseURL(s.scheme, s.listener.Addr().String()) }

// Advertised returns the URL that others should use.
func (s *Server) Advertised() string { return s.advertise }

// Close frees the address. It is needed only if Serve is never called.
func (s *Server) Close() error { return s.listener.Close() }

// Serve answers requests until ctx ends, then gives open ones a moment to finish.
func (s *Server) Serve(ctx context.Context, h http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      orderTimeout + 10*time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(s.listener) }()
	select {
	case err := <-served:
		return fmt.Errorf("serve the admin API: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // it can only repeat the listener's error
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the admin API: %w", err)
	}
	return nil
}

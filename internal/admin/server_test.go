package admin

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// pipeListener accepts in-memory connections, whose deadlines follow synctest's clock.
type pipeListener struct {
	conns chan net.Conn
	once  sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.conns) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestSlowAndOversizedClientsAreCutOff(t *testing.T) {
	const post = "POST /v1/connect HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer s3cret\r\n"
	for name, c := range map[string]struct {
		request, answer string
		after           time.Duration
	}{
		"unfinished headers": {post, "", 5 * time.Second},
		"unfinished body":    {post + "Content-Length: 9\r\n\r\n{", "HTTP/1.1 400", 10 * time.Second},
		"idle":               {"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", "HTTP/1.1 200", 2 * time.Minute},
		"long headers":       {post + "X: " + strings.Repeat("x", 40<<10), "HTTP/1.1 431", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			listener := &pipeListener{conns: make(chan net.Conn, 1)}
			client, server := net.Pipe()
			listener.conns <- server
			var r replica
			var wg sync.WaitGroup
			t.Cleanup(wg.Wait)
			wg.Go(func() {
				handler := routes(&r, "s3cret", new(strings.Builder))
				if err := (&Server{listener: listener}).Serve(t.Context(), handler, slog.New(slog.DiscardHandler)); err != nil {
					t.Error(err)
				}
			})
			wg.Go(func() { _, _ = io.WriteString(client, c.request) }) // the server may hang up first
			began := time.Now()
			answer, err := io.ReadAll(client)
			took := time.Since(began).Truncate(time.Second)
			if err != nil || took != c.after || !strings.HasPrefix(string(answer), c.answer) || r.order != "" {
				t.Errorf("%s: closed after %v with %.40q, %v and the order %q", name, took, answer, err, r.order)
			}
		})
	}
}

package rig_test

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// echo starts a server that greets with one byte and then repeats what it hears.
func echo(t *testing.T, greeting string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() {
				defer conn.Close()
				_, _ = io.WriteString(conn, greeting)
				_, _ = io.Copy(conn, conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
	})
	return listener.Addr().String()
}

type peer struct {
	net.Conn
	t *testing.T
}

func dial(t *testing.T, addr string) peer {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return peer{conn, t}
}

func (p peer) send(text string) peer {
	p.t.Helper()
	if _, err := io.WriteString(p, text); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p peer) read(n int, limit time.Duration) (string, error) {
	if err := p.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return "", err
	}
	buf := make([]byte, n)
	_, err := io.ReadFull(p, buf)
	return string(buf), err
}

func (p peer) expect(want string) peer {
	p.t.Helper()
	if got, err := p.read(len(want), rig.Patience); err != nil || got != want {
		p.t.Fatalf("read %q, %v; want %q", got, err, want)
	}
	return p
}

func (p peer) expectSilence() {
	p.t.Helper()
	if got, err := p.read(1, 50*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("read %q, %v; want silence", got, err)
	}
}

func (p peer) expectClosed() {
	p.t.Helper()
	if got, err := p.read(1, rig.Patience); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("read %q, %v; want a closed connection", got, err)
	}
}

func TestProxyFaults(t *testing.T) {
	t.Parallel()
	a, b := echo(t, "a"), echo(t, "b")
	proxy := rig.NewProxy(t, a)

	conn := dial(t, proxy.Addr).expect("a")
	proxy.Cut()
	conn.expectClosed()

	conn = dial(t, proxy.Addr).expect("a")
	proxy.Refuse()
	conn.expectClosed()
	rig.Eventually(t, "a refusal", func() error {
		conn, err := net.Dial("tcp", proxy.Addr)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil
		}
		if err == nil {
			conn.Close()
		}
		return errors.Join(errors.New("not refused"), err)
	})
	proxy.Heal(t)

	conn = dial(t, proxy.Addr).expect("a")
	proxy.BlackHole()
	conn.send("held").expectSilence()
	late := dial(t, proxy.Addr)
	late.expectSilence()
	proxy.Heal(t)
	conn.expect("held")
	late.expect("a")

	proxy.Strand()
	proxy.Retarget(b)
	fresh := dial(t, proxy.Addr).expect("b")
	conn.send("lost").expectSilence()

	slowed := func(fault string, atLeast time.Duration) {
		start := time.Now()
		fresh.send("0123456789").expect("0123456789")
		if took := time.Since(start); took < atLeast {
			t.Errorf("with %s an echo took %v, want at least %v", fault, took, atLeast)
		}
		proxy.Heal(t)
	}
	proxy.Delay(25 * time.Millisecond)
	slowed("a delay", 50*time.Millisecond)
	proxy.Throttle(200)
	slowed("a throttle", 50*time.Millisecond)
}

package rig

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// Ports come from below the range that kernels give to outgoing connections,
// so that none is taken while its server is down.
const firstPort, portCount = 15000, 15000

// Addr reserves a free loopback TCP address until cleanup.
//
// The reservation is a UDP socket on the same port: every process that uses
// the rig respects it, it leaves the TCP port free for a child to bind and
// bind again, and it ends with the process.
func Addr(t T) string {
	t.Helper()
	var (
		lc  net.ListenConfig
		err error
	)
	for range 200 {
		addr := "127.0.0.1:" + strconv.Itoa(firstPort+rand.IntN(portCount))
		var claim net.PacketConn
		claim, err = lc.ListenPacket(t.Context(), "udp", addr)
		if err != nil {
			continue
		}
		var probe net.Listener
		probe, err = lc.Listen(t.Context(), "tcp", addr)
		if err != nil {
			_ = claim.Close()
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		must(t, "release "+addr, release(probe.(*net.TCPListener)))
		return addr
	}
	t.Fatalf("find a free loopback port: %v", err)
	return ""
}

// Serve listens on addr until cleanup, and calls handle on a goroutine of its own for each connection.
// Cleanup waits for those calls, so handle must return once t's context has ended.
func Serve(t T, addr string, handle func(net.Conn)) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
	must(t, "listen on "+addr, err)
	var wg sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		wg.Wait()
	})
	wg.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { handle(conn) })
		}
	})
}

// release frees a listener's port at once. A child that another goroutine is
// starting holds a copy of the socket until it executes, so closing is not enough.
func release(listener *net.TCPListener) error {
	defer listener.Close()
	socket, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	return socket.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) }) // only Linux can
}

// port returns the port of an address that Addr gave.
func port(addr string) string {
	_, p, _ := net.SplitHostPort(addr)
	return p
}

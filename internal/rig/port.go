package rig

import (
	"math/rand/v2"
	"net"
	"strconv"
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
		if claim, err = lc.ListenPacket(t.Context(), "udp", addr); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = lc.Listen(t.Context(), "tcp", addr); err != nil {
			_ = claim.Close()
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		must(t, "release "+addr, probe.Close())
		return addr
	}
	t.Fatalf("find a free loopback port: %v", err)
	return ""
}

// port returns the port of an address that Addr gave.
func port(addr string) string {
	_, p, _ := net.SplitHostPort(addr)
	return p
}

package rig

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
)

// Mesh is the network between the nodes of a cluster. Mesh[i][j] carries the connections that node i opens to node j.
type Mesh [][]*Proxy

func newMesh(t T, listeners []string) Mesh {
	t.Helper()
	m := make(Mesh, len(listeners))
	for i := range m {
		for _, addr := range listeners {
			m[i] = append(m[i], NewProxy(t, addr))
		}
	}
	return m
}

// Block holds back all that one node sends to another, whichever of them opened the connection, until Heal.
func (m Mesh) Block(from, to int) {
	m[from][to].Block(ToServer)
	m[to][from].Block(ToClient)
}

// Heal ends all faults.
func (m Mesh) Heal(t T) {
	t.Helper()
	for _, p := range slices.Concat(m...) {
		p.Heal(t)
	}
}

// sortBySender returns an address for each node of etcd, whose members must agree on one. It hands each connection to the
// proxy of the sender that its first request names. Raft's requests all name one; the others take Mesh[j][j].
func (m Mesh) sortBySender(t T) []string {
	t.Helper()
	addrs := make([]string, len(m))
	for j := range addrs {
		addrs[j] = Addr(t)
	}
	for j, addr := range addrs {
		Serve(t, addr, func(conn net.Conn) {
			defer context.AfterFunc(t.Context(), func() { _ = conn.Close() })()
			var head bytes.Buffer
			req, err := http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &head)))
			if err != nil {
				_ = conn.Close()
				return
			}
			i := slices.Index(addrs, strings.TrimPrefix(req.Header.Get("X-PeerURLs"), "http://"))
			if i < 0 {
				i = j
			}
			m[i][j].adopt(conn.(*net.TCPConn), io.MultiReader(&head, conn))
		})
	}
	return addrs
}

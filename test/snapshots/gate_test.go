package snapshots

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// gate stands before MySQL and holds back each chunk that the server has read.
// A test can then commit changes which that chunk has surely missed.
type gate struct {
	addr string
	held chan chan struct{}
	// early holds a chunk's query instead, so that the chunk surely meets the changes.
	early atomic.Bool
	// release lets the chunk that is being held go on. It is nil if there is none.
	release chan struct{}
	opened  context.Context
	// open lets all chunks pass from now on.
	open context.CancelFunc
}

// newGate makes the fixture's replicas connect through a gate.
func newGate(t *testing.T, f *fixture) *gate {
	t.Helper()
	g := gateTo(t, f.mysql)
	f.Settings["source.url"] = rig.SourceURL(g.addr)
	return g
}

func gateTo(t *testing.T, server *rig.MySQLServer) *gate {
	t.Helper()
	g := &gate{addr: rig.Addr(t), held: make(chan chan struct{})}
	g.opened, g.open = context.WithCancel(t.Context())
	rig.Serve(t, g.addr, func(client net.Conn) { g.serve(t.Context(), client, server.Addr) })
	return g
}

// tap is a writer that only looks.
type tap func([]byte)

func (f tap) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func (g *gate) serve(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	wg.Go(func() {
		<-ctx.Done()
		_, _ = client.Close(), server.Close()
	})
	var asked atomic.Bool
	wg.Go(func() {
		defer hangUp()
		_, _ = io.Copy(server, io.TeeReader(client, tap(func(query []byte) {
			chunk := bytes.Contains(query, []byte("FORCE INDEX")) && !bytes.HasSuffix(query, []byte(" LIMIT 1"))
			if chunk && g.early.Load() {
				g.hold()
			} else {
				asked.Store(chunk)
			}
		})))
	})
	_, _ = io.Copy(client, io.TeeReader(server, tap(func([]byte) {
		if asked.Swap(false) {
			g.hold()
		}
	})))
}

func (g *gate) hold() {
	release := make(chan struct{})
	select {
	case g.held <- release:
	case <-g.opened.Done():
	}
	select {
	case <-release:
	case <-g.opened.Done():
	}
}

// pass lets go of the chunk that is being held, if there is one.
func (g *gate) pass() {
	if g.release != nil {
		close(g.release)
		g.release = nil
	}
}

// next lets one chunk pass, and waits until another of more than one row is being held.
func (g *gate) next(t *testing.T) {
	t.Helper()
	g.pass()
	select {
	case g.release = <-g.held:
	case <-time.After(rig.Patience):
		t.Fatal("no chunk was read")
	}
}

// passUntil lets chunks pass until a snapshot is in a state, and calls meanwhile as each is being held. The gate stays shut.
func (g *gate) passUntil(t *testing.T, f *fixture, id string, state api.SnapshotState, meanwhile func()) api.Snapshot {
	t.Helper()
	g.pass()
	return f.await(t, id, "be "+string(state), func(s api.Snapshot) bool {
		select {
		case g.release = <-g.held:
			meanwhile()
			g.pass()
		default:
		}
		return s.State == state
	})
}

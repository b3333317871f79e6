package rig

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// Proxy forwards TCP connections to one loopback server, and breaks them on request.
type Proxy struct {
	// Addr is the host:port to give to clients.
	Addr string

	wg sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond // a hole closed or a link ended
	listener net.Listener
	target   string
	links    map[*link]struct{}
	faults   faults
}

// Direction is a way that bytes take through a Proxy.
type Direction uint8

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	BothWays = ToServer | ToClient
)

type faults struct {
	hole  Direction
	delay time.Duration
	rate  int // bytes a second; zero for no limit
}

// link is one client's connection and its twin to the server.
type link struct {
	ctx      context.Context
	cancel   context.CancelFunc
	stranded bool // guarded by Proxy.mu
}

// chunk is what one read returned.
type chunk struct {
	data []byte
	err  error
	at   time.Time
}

// NewProxy starts a proxy to target that passes everything.
func NewProxy(t T, target string) *Proxy {
	t.Helper()
	p := &Proxy{Addr: Addr(t), target: target, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		p.Refuse()
		p.wg.Wait()
	})
	p.Heal(t)
	return p
}

func (p *Proxy) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.changed.Broadcast()
}

// Cut closes the open connections. New ones work.
func (p *Proxy) Cut() {
	p.change(func() {
		for l := range p.links {
			l.cancel()
		}
	})
}

// Refuse closes the open connections and the port, until Heal.
func (p *Proxy) Refuse() {
	p.change(func() {
		if p.listener != nil {
			_ = p.listener.Close()
			p.listener = nil
		}
	})
	p.Cut()
}

// BlackHole is a partition: nothing passes, not even a close, on open and new
// connections alike. As with TCP, what was sent arrives after Heal.
func (p *Proxy) BlackHole() { p.Block(BothWays) }

// Block is BlackHole for one direction. Bytes still flow in the other.
func (p *Proxy) Block(d Direction) { p.change(func() { p.faults.hole |= d }) }

// Strand leaves the open connections half-open for good, as a NAT that forgot
// them would: neither end hears anything again. New ones work.
func (p *Proxy) Strand() {
	p.change(func() {
		for l := range p.links {
			l.stranded = true
		}
	})
}

// Delay adds latency in each direction, until Heal.
func (p *Proxy) Delay(d time.Duration) { p.change(func() { p.faults.delay = d }) }

// Throttle limits each direction of each connection, until Heal.
func (p *Proxy) Throttle(bytesPerSecond int) { p.change(func() { p.faults.rate = bytesPerSecond }) }

// Retarget sends new connections to another server. Open ones stay, as after a DNS change.
func (p *Proxy) Retarget(target string) { p.change(func() { p.target = target }) }

// Heal ends Refuse, BlackHole, Block, Delay and Throttle.
func (p *Proxy) Heal(t T) {
	t.Helper()
	Eventually(t, "the proxy to listen", func() (err error) {
		p.change(func() {
			p.faults = faults{}
			if p.listener != nil {
				return
			}
			p.listener, err = net.Listen("tcp", p.Addr)
			if err == nil {
				listener := p.listener
				p.wg.Go(func() { p.accept(listener) })
			}
		})
		return err
	})
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.adopt(client.(*net.TCPConn), client)
	}
}

// adopt forwards a client's connection, whose bytes it takes from requests.
func (p *Proxy) adopt(client *net.TCPConn, requests io.Reader) {
	l := &link{}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	p.change(func() {
		p.links[l] = struct{}{}
		if p.listener == nil { // Refuse came in between
			l.cancel()
		}
	})
	p.wg.Go(func() {
		p.serve(l, client, requests)
		p.change(func() { delete(p.links, l) })
	})
}

func (p *Proxy) serve(l *link, client *net.TCPConn, requests io.Reader) {
	defer l.cancel()
	defer client.Close()
	if _, open := p.awaitOpen(l, BothWays); !open {
		return
	}
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	conn, err := new(net.Dialer).DialContext(l.ctx, "tcp", target)
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	p.wg.Go(func() {
		<-l.ctx.Done()
		_ = client.Close()
		_ = server.Close()
		p.change(func() {}) // wakes the other direction
	})
	var pumps sync.WaitGroup
	pumps.Go(func() { p.pump(l, ToServer, server, requests) })
	pumps.Go(func() { p.pump(l, ToClient, client, server) })
	pumps.Wait()
}

// awaitOpen blocks while nothing may cross the link in d. It returns the faults in force, and whether the link is still open.
func (p *Proxy) awaitOpen(l *link, d Direction) (faults, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for (p.faults.hole&d == d || l.stranded) && l.ctx.Err() == nil {
		p.changed.Wait()
	}
	return p.faults, l.ctx.Err() == nil
}

// pump carries one direction. It reads ahead so that a delay is paid once, not
// for each chunk, but not so far as to hide back-pressure.
func (p *Proxy) pump(l *link, d Direction, dst *net.TCPConn, src io.Reader) {
	chunks := make(chan chunk, 16)
	p.wg.Go(func() { l.read(src, chunks) })
	for c := range chunks {
		f, open := p.awaitOpen(l, d)
		if !open {
			return
		}
		l.sleep(time.Until(c.at.Add(f.delay)))
		if f.rate > 0 {
			l.sleep(time.Duration(len(c.data)) * time.Second / time.Duration(f.rate))
		}
		_, err := dst.Write(c.data)
		if err == nil && errors.Is(c.err, io.EOF) {
			_ = dst.CloseWrite() // the other direction finds out if dst is gone
		} else if err != nil || c.err != nil {
			l.cancel()
		}
	}
}

func (l *link) read(src io.Reader, chunks chan<- chunk) {
	defer close(chunks)
	buf := make([]byte, 16<<10)
	for {
		n, err := src.Read(buf)
		select {
		case chunks <- chunk{data: append([]byte(nil), buf[:n]...), err: err, at: time.Now()}:
		case <-l.ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (l *link) sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-l.ctx.Done():
	}
}

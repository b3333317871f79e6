package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// scenario is one way for a leader, or etcd, to fail.
type scenario struct {
	name string
	// aftermath names a second figure, for the time after mend.
	aftermath string
	// lasts is how long the fault goes on. If it is zero, that is until the standby streams.
	lasts time.Duration
	// slow is set for a scenario that gets a third of the rounds.
	slow bool
	// prepare changes a replica before its first start. It and mend may be nil.
	prepare      func(*member, rig.T, takeoverServers)
	inject, mend func(*pair, rig.T)
}

func scenarios() []scenario {
	start := func(p *pair, t rig.T) { p.leader.Start(t) }
	return []scenario{
		{name: "none", lasts: afterFault, inject: func(*pair, rig.T) {}},
		{name: "SIGTERM", inject: func(p *pair, t rig.T) { p.leader.Stop(t) }, mend: start},
		{name: "switchover", inject: func(p *pair, t rig.T) { p.leader.Post(t, "/v1/switchover", "") }},
		{name: "kill -9", inject: func(p *pair, t rig.T) { p.leader.Kill(t) }, mend: start},
		{
			name:   "the leader is frozen",
			inject: func(p *pair, t rig.T) { p.leader.Freeze(t) },
			mend:   func(p *pair, t rig.T) { p.leader.Thaw(t) },
		},
		{name: "the dump is killed", lasts: time.Second, slow: true, inject: (*pair).killDump},
		{
			name: "the dump is killed, and stderr is a full pipe", lasts: 3 * time.Second, slow: true,
			prepare: (*member).logToPipe, inject: (*pair).fillPipe, mend: (*pair).emptyPipe,
		},
		{
			name: "the leader is stuck, and renews its lease", slow: true,
			prepare: (*member).trustAuthority, inject: (*pair).stick, mend: (*pair).unstick,
		},
		{name: "the leader is cut off from all", slow: true, prepare: (*member).useProxies, inject: (*pair).cutOff, mend: (*pair).heal},
		{
			name: "the leader is cut off from etcd", slow: true, prepare: (*member).useProxies,
			inject: func(p *pair, _ rig.T) { p.leader.toEtcd.BlackHole() }, mend: (*pair).heal,
		},
		{
			name: "etcd is down for 15 s", aftermath: "etcd returns", lasts: 15 * time.Second, slow: true,
			inject: func(p *pair, t rig.T) { p.etcd.Kill(t) },
			mend:   func(p *pair, t rig.T) { p.etcd.Start(t) },
		},
	}
}

// member is a replica, with what its scenario has prepared.
type member struct {
	*rig.Replica
	toMySQL, toEtcd, toNATS *rig.Proxy
	// stderr is a pipe, open for both reading and writing.
	stderr *os.File
	caFile string
}

// useProxies is only for the scenarios that need them, since a proxy adds latency.
func (m *member) useProxies(t rig.T, v takeoverServers) {
	m.toMySQL = rig.NewProxy(t, v.mysql.Addr)
	m.toEtcd = rig.NewProxy(t, v.etcd.Nodes[0].Addr)
	m.toNATS = rig.NewProxy(t, v.nats.Nodes[0].Addr)
	m.Set(rig.Settings{
		"source.url":     rig.SourceURL(m.toMySQL.Addr),
		"etcd.endpoints": "http://" + m.toEtcd.Addr,
		"nats.url":       "nats://" + m.toNATS.Addr,
	})
}

func (p *pair) cutOff(rig.T) {
	p.leader.toMySQL.BlackHole()
	p.leader.toEtcd.BlackHole()
	p.leader.toNATS.BlackHole()
}

func (p *pair) heal(t rig.T) {
	p.leader.toMySQL.Heal(t)
	p.leader.toEtcd.Heal(t)
	p.leader.toNATS.Heal(t)
}

func newFIFO(t rig.T) string {
	path := filepath.Join(rig.TempDir(t), "fifo")
	check(t, syscall.Mkfifo(path, 0o600))
	return path
}

func (m *member) logToPipe(t rig.T, _ takeoverServers) {
	path := newFIFO(t)
	var err error
	m.stderr, err = os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { _ = m.stderr.Close() })
	m.SetBinary("/bin/sh")
	m.Args = []string{"-c", `exec "$0" run 2>"$1"`, rig.Binary(t), path}
}

// pipeIdle is how long a pipe must take or give nothing to count as full or empty.
const pipeIdle = 200 * time.Millisecond

// fillPipe fills the leader's stderr with zeros, and ends its run, which it logs before it starts the next.
func (p *pair) fillPipe(t rig.T) {
	check(t, p.leader.stderr.SetDeadline(time.Now().Add(pipeIdle)))
	if _, err := p.leader.stderr.Write(make([]byte, 2<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the pipe is not full: %v", err)
	}
	p.killDump(t)
}

func (p *pair) emptyPipe(t rig.T) {
	var text bytes.Buffer
	rig.Eventually(t, "a line that the leader logged while its pipe was full", func() error {
		check(t, p.leader.stderr.SetDeadline(time.Now().Add(pipeIdle)))
		if _, err := io.Copy(&text, p.leader.stderr); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("read the pipe: %v", err)
		}
		if !bytes.HasSuffix(text.Bytes(), []byte("\n")) {
			return errors.New("nothing follows the zeros")
		}
		return nil
	})
}

func (m *member) trustAuthority(t rig.T, v takeoverServers) {
	m.caFile = rig.WriteFile(t, rig.ReadFile(t, v.authority.File))
	m.Set(rig.Settings{"source.tls.ca_file": m.caFile})
}

// stick makes the leader connect again, and hang in opening source.tls.ca_file as on a dead network file system.
// No timeout or context ends that call.
func (p *pair) stick(t rig.T) {
	check(t, os.Rename(newFIFO(t), p.leader.caFile))
	p.killDump(t)
}

func (p *pair) killDump(t rig.T) {
	dump := p.mysql.Value(t, "SELECT MAX(id) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
	p.mysql.Exec(t, "KILL "+dump)
}

// unstick replaces the process, whose call still waits for the FIFO.
func (p *pair) unstick(t rig.T) {
	p.leader.Kill(t)
	rig.ReplaceFile(t, p.leader.caFile, p.authority.File)
	p.leader.Start(t)
}

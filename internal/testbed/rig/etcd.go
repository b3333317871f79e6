package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

var etcdBinary = sync.OnceValues(func() (string, error) { return goBuild("etcd", "go.etcd.io/etcd/server/v3") })

// Node is one etcd or NATS server.
type Node struct {
	*Process
	// Addr is the host:port for clients.
	Addr    string
	DataDir string
}

// Wipe removes the data of a node that is down.
func (n *Node) Wipe(t T) {
	t.Helper()
	if n.Running() {
		t.Fatalf("stop %s before wiping it", n.Name)
	}
	must(t, "wipe "+n.Name, os.RemoveAll(n.DataDir))
}

// Backup copies the data of a node that is down, and returns the copy's path.
func (n *Node) Backup(t T) string {
	t.Helper()
	if n.Running() {
		t.Fatalf("stop %s before copying its data", n.Name)
	}
	dir := TempDir(t)
	must(t, "back up "+n.Name, os.CopyFS(dir, os.DirFS(n.DataDir)))
	return dir
}

// Restore replaces the data of a node that is down with a Backup.
func (n *Node) Restore(t T, backup string) {
	t.Helper()
	n.Wipe(t)
	must(t, "restore "+n.Name, os.CopyFS(n.DataDir, os.DirFS(backup)))
}

// Nodes are the servers of one cluster, or a single server.
type Nodes []*Node

// Start starts every node that is down, and waits until all serve. Unlike
// starting them one by one, it can bring back a cluster that has no quorum.
func (ns Nodes) Start(t T) {
	t.Helper()
	for _, n := range ns {
		if !n.Running() {
			n.Launch(t)
		}
	}
	for _, n := range ns {
		n.awaitReady(t)
	}
}

// Stop sends SIGTERM to every running node in turn.
func (ns Nodes) Stop(t T) {
	t.Helper()
	for _, n := range ns {
		if n.Running() {
			n.Stop(t)
		}
	}
}

// Kill kills every running node.
func (ns Nodes) Kill(t T) {
	t.Helper()
	for _, n := range ns {
		if n.Running() {
			n.Kill(t)
		}
	}
}

// Wipe removes the data of every node. All must be down.
func (ns Nodes) Wipe(t T) {
	t.Helper()
	for _, n := range ns {
		n.Wipe(t)
	}
}

func (ns Nodes) urls(scheme string) []string {
	urls := make([]string, len(ns))
	for i, n := range ns {
		urls[i] = scheme + "://" + n.Addr
	}
	return urls
}

// EtcdServers is a running etcd of one node or three.
type EtcdServers struct {
	Nodes
	// Peers holds the proxy by which the others reach each node, if ProxiedEtcdCluster started them.
	Peers []*Proxy
	// Mesh is set if MeshedEtcdCluster started them.
	Mesh Mesh
}

// Etcd starts a single etcd with the given extra flags.
func Etcd(t T, flags ...string) *EtcdServers {
	t.Helper()
	return EtcdAt(t, Addr(t), flags...)
}

// EtcdAt is Etcd on a given address, for flags that must name it.
func EtcdAt(t T, addr string, flags ...string) *EtcdServers {
	t.Helper()
	return startEtcd(t, []string{addr}, flags, nil)
}

// EtcdCluster starts three etcd nodes with the given extra flags.
func EtcdCluster(t T, flags ...string) *EtcdServers {
	t.Helper()
	return startEtcd(t, []string{Addr(t), Addr(t), Addr(t)}, flags, nil)
}

// ProxiedEtcdCluster is EtcdCluster with Peers, so that nodes can be cut off from each other and not from clients.
func ProxiedEtcdCluster(t T, flags ...string) *EtcdServers {
	t.Helper()
	return startEtcd(t, []string{Addr(t), Addr(t), Addr(t)}, flags, func(e *EtcdServers, listeners []string) (advertised []string) {
		for i, addr := range listeners {
			e.Peers = append(e.Peers, NewProxy(t, addr))
			advertised = append(advertised, e.Peers[i].Addr)
		}
		return advertised
	})
}

// MeshedEtcdCluster is EtcdCluster with a Mesh, which carries all of Raft's messages.
func MeshedEtcdCluster(t T, flags ...string) *EtcdServers {
	t.Helper()
	return startEtcd(t, []string{Addr(t), Addr(t), Addr(t)}, flags, func(e *EtcdServers, listeners []string) []string {
		e.Mesh = newMesh(t, listeners)
		return e.Mesh.sortBySender(t)
	})
}

// startEtcd calls interpose, if it is set, for the addresses by which the nodes reach each other's listeners.
func startEtcd(t T, addrs, flags []string, interpose func(e *EtcdServers, listeners []string) []string) *EtcdServers {
	t.Helper()
	binary, err := etcdBinary()
	must(t, "build etcd", err)
	e := &EtcdServers{}
	var listeners, peers, members []string
	for range addrs {
		listeners = append(listeners, Addr(t))
	}
	advertised := listeners
	if interpose != nil {
		advertised = interpose(e, listeners)
	}
	for i, addr := range advertised {
		peers = append(peers, "http://"+addr)
		members = append(members, fmt.Sprintf("n%d=%s", i, peers[i]))
	}
	for i, peer := range peers {
		dir := TempDir(t)
		n := &Node{Addr: addrs[i], DataDir: filepath.Join(dir, "data")}
		n.Process = newProcess(t, "etcd "+n.Addr, dir, binary, append([]string{
			fmt.Sprintf("--name=n%d", i),
			"--data-dir=" + n.DataDir,
			"--listen-client-urls=http://" + n.Addr,
			"--advertise-client-urls=http://" + n.Addr,
			"--listen-peer-urls=http://" + listeners[i],
			"--initial-advertise-peer-urls=" + peer,
			"--initial-cluster=" + strings.Join(members, ","),
			"--log-level=error",
		}, flags...)...)
		n.env = environWithout("ETCD_")
		n.ready = func(t T) error { return probe(t.Context(), "http://"+n.Addr+"/health") }
		e.Nodes = append(e.Nodes, n)
	}
	e.Start(t)
	return e
}

// Endpoints returns the client URL of every node.
func (e *EtcdServers) Endpoints() []string { return e.urls("http") }

// Client returns a new client of all nodes, which is closed in cleanup.
func (e *EtcdServers) Client(t T) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: e.Endpoints(), Logger: zap.NewNop()})
	must(t, "connect to etcd", err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Leader waits for a node that calls itself the Raft leader.
func (e *EtcdServers) Leader(t T) *Node {
	t.Helper()
	client := e.Client(t)
	var leader *Node
	Eventually(t, "etcd to have a leader", func() error {
		for _, n := range e.Nodes {
			if !n.Running() {
				continue
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			status, err := client.Status(ctx, "http://"+n.Addr)
			cancel()
			if err == nil && status.Leader == status.Header.MemberId {
				leader = n
				return nil
			}
		}
		return fmt.Errorf("none of %v leads", e.Endpoints())
	})
	return leader
}

func environWithout(prefix string) []string {
	var env []string
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, prefix) {
			env = append(env, entry)
		}
	}
	return env
}

// probe reports whether url answers 200.
func probe(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	code, body, err := send(req)
	if err == nil && code != http.StatusOK {
		return fmt.Errorf("%s answers %d: %s", url, code, body)
	}
	return err
}

// send uses a new connection each time, as the server may have been restarted.
func send(req *http.Request) (code int, body []byte, err error) {
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	return resp.StatusCode, body, err
}

// KillLeader kills r, which leads env under the default prefix, and spares the next replica the wait for its lease.
func (e *EtcdServers) KillLeader(t T, env string, r *Replica) {
	t.Helper()
	client := e.Client(t)
	leader, err := client.Get(t.Context(), "/binlogd/envs/"+env+"/leader")
	must(t, "look up the leader", err)
	r.Kill(t)
	_, err = client.Revoke(t.Context(), clientv3.LeaseID(leader.Kvs[0].Lease))
	must(t, "revoke the leader's lease", err)
}

package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/bookmark"
)

const (
	natsModule = "github.com/nats-io/nats-server/v2"
	// oldNATSVersion predates fast ingest.
	oldNATSVersion = "v2.10.27"
)

var natsBinary = sync.OnceValues(func() (string, error) { return goBuild("nats-server", natsModule) })

func oldNATSBinary(ctx context.Context) (string, error) {
	dir, err := provide("nats-server-"+oldNATSVersion, func(dir string) error {
		if exists(filepath.Join(dir, "nats-server")) {
			return nil
		}
		cmd := exec.CommandContext(ctx, "go", "install", natsModule+"@"+oldNATSVersion)
		cmd.Env = append(os.Environ(), "GOBIN="+dir)
		_, err := output(cmd)
		return err
	})
	return filepath.Join(dir, "nats-server"), err
}

// NATSServers is a running NATS with JetStream, of one node or three.
type NATSServers struct {
	Nodes
	// Mesh is set if MeshedNATSCluster started them.
	Mesh Mesh
}

// NATS starts a single server. Each config is a line for its configuration
// file, such as "max_payload: 64KB" or "jetstream { max_file_store: 1MB }".
func NATS(t T, config ...string) *NATSServers {
	t.Helper()
	binary, err := natsBinary()
	must(t, "build NATS", err)
	return startNATS(t, binary, 1, false, config)
}

// NATSCluster starts three servers, configured as for NATS.
func NATSCluster(t T, config ...string) *NATSServers {
	t.Helper()
	binary, err := natsBinary()
	must(t, "build NATS", err)
	return startNATS(t, binary, 3, false, config)
}

// MeshedNATSCluster is NATSCluster with a Mesh, which carries all routes.
func MeshedNATSCluster(t T, config ...string) *NATSServers {
	t.Helper()
	binary, err := natsBinary()
	must(t, "build NATS", err)
	return startNATS(t, binary, 3, true, config)
}

// HubDomain is the JetStream domain of a hub.
const HubDomain = "hub"

// NATSLeaf starts a hub, and a leaf node of it that has a JetStream domain of its own.
// Both are configured as for NATS. If that asks for a login, the hub needs a no_auth_user.
func NATSLeaf(t T, config ...string) (hub, leaf *NATSServers) {
	t.Helper()
	link := Addr(t)
	hubConfig := []string{"jetstream {domain: " + HubDomain + "}", fmt.Sprintf("leafnodes {listen: %q}", link)}
	leafConfig := []string{"jetstream {domain: leaf}", fmt.Sprintf(`leafnodes {remotes: [{url: "nats://%s"}]}`, link)}
	hub = NATS(t, append(hubConfig, config...)...)
	leaf = NATS(t, append(leafConfig, config...)...)
	js, err := jetstream.NewWithDomain(leaf.Conn(t), HubDomain, jetstream.WithDefaultTimeout(time.Second))
	must(t, "use JetStream", err)
	Eventually(t, "the leaf node to reach the hub", func() error {
		_, err := js.AccountInfo(t.Context())
		return err
	})
	return hub, leaf
}

// NATSUsers returns the configuration of the users binlogd and consumer, whose password is x, with the manual's
// permissions for env and for a domain, which may be empty. A client without a login may do anything.
func NATSUsers(t T, env, domain string) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, "find the manual", err)
	manual := ReadFile(t, filepath.Join(root, "docs/operate/security.md"))
	block := regexp.MustCompile("(?s)## Least privileges.*?```hcl\n(.*?)```").FindStringSubmatch(manual)
	if block == nil {
		t.Fatalf("docs/operate/security.md has no permissions for NATS")
	}
	permissions := strings.NewReplacer("_prod", "_"+env, ".prod.", "."+env+".").Replace(block[1])
	if domain != "" {
		permissions = strings.ReplaceAll(permissions, "$JS.API.", "$JS."+domain+".API.")
	}
	return permissions + `no_auth_user: root
		authorization {timeout: 30, users: [{user: root, password: x},
			{user: binlogd, password: x, permissions: $BINLOGD}, {user: consumer, password: x, permissions: $CONSUMER}]}`
}

// Reconfigure replaces a text in each server's configuration, and has the server reload that. Its clients stay connected.
func (s *NATSServers) Reconfigure(t T, old, with string) {
	t.Helper()
	for _, n := range s.Nodes {
		file := filepath.Join(filepath.Dir(n.DataDir), "nats.conf")
		must(t, "configure NATS", os.WriteFile(file, []byte(strings.ReplaceAll(ReadFile(t, file), old, with)), 0o600))
		n.signal(t, syscall.SIGHUP)
	}
}

// NATSNewAcks is a line of configuration for the second form of acknowledgement and flow control subjects.
const NATSNewAcks = "feature_flags {js_ack_fc_v2: true}"

// RequireNoRefusal fails t if a server has denied a subject or dropped a connection for a message's size.
func (s *NATSServers) RequireNoRefusal(t T) {
	t.Helper()
	for _, n := range s.Nodes {
		if lines := regexp.MustCompile(`(?i).*(violation|maximum payload).*`).FindAllString(n.Log(t), 20); lines != nil {
			t.Errorf("NATS refused something:\n%s", strings.Join(lines, "\n"))
		}
	}
}

// OldNATS starts a single server that lacks fast ingest, configured as for NATS.
func OldNATS(t T, config ...string) *NATSServers {
	t.Helper()
	binary, err := oldNATSBinary(t.Context())
	must(t, "install NATS "+oldNATSVersion, err)
	return startNATS(t, binary, 1, false, config)
}

func startNATS(t T, binary string, size int, meshed bool, config []string) *NATSServers {
	t.Helper()
	var listeners []string
	for range size {
		listeners = append(listeners, Addr(t))
	}
	s := &NATSServers{}
	if meshed {
		s.Mesh = newMesh(t, listeners)
	}
	for i := range listeners {
		dir, monitor := TempDir(t), Addr(t)
		n := &Node{Addr: Addr(t), DataDir: filepath.Join(dir, "data")}
		file := filepath.Join(dir, "nats.conf")
		lines := append([]string{fmt.Sprintf("listen: %q", n.Addr), fmt.Sprintf("http: %q", monitor), "server_name: " + n.natsName()}, config...)
		must(t, "configure NATS", os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
		args := []string{"--config", file, "--jetstream", "--store_dir", n.DataDir}
		if size > 1 {
			args = append(args, s.clusterFlags(t, listeners, i)...)
		}
		n.Process = newProcess(t, "nats-server "+n.Addr, dir, binary, args...)
		n.ready = func(t T) error { return probe(t.Context(), "http://"+monitor+"/healthz") }
		s.Nodes = append(s.Nodes, n)
	}
	s.Start(t)
	return s
}

// clusterFlags returns the flags that join node i to the others.
func (s *NATSServers) clusterFlags(t T, listeners []string, i int) []string {
	var routes []string
	for j, addr := range listeners {
		if s.Mesh != nil && j != i {
			addr = s.Mesh[i][j].Addr
		}
		routes = append(routes, "nats://"+addr)
	}
	// A client that learnt the nodes' own addresses could get round a proxy.
	flags := []string{"--cluster_name", "rig", "--cluster", routes[i], "--routes", strings.Join(routes, ","), "--no_advertise"}
	if s.Mesh != nil {
		// So could a node, so each tells the others an address where nothing listens.
		flags = append(flags, "--cluster_advertise", Addr(t))
	}
	return flags
}

// natsName returns the server's name. It is made from the port, so that a hub and its leaf node differ too.
func (n *Node) natsName() string { return "n" + n.Addr[strings.LastIndex(n.Addr, ":")+1:] }

// URL is the nats.url of all nodes.
func (s *NATSServers) URL() string { return strings.Join(s.urls("nats"), ",") }

// Conn returns a new connection that survives restarts and is closed in cleanup.
func (s *NATSServers) Conn(t T) *nats.Conn {
	t.Helper()
	return Connect(t, s.URL())
}

// JetStream returns a client on a new Conn.
func (s *NATSServers) JetStream(t T) jetstream.JetStream {
	t.Helper()
	js, err := jetstream.New(s.Conn(t))
	must(t, "use JetStream", err)
	return js
}

// AwaitingLeader makes a publish wait while its stream has no leader, as can happen in a new cluster.
// It is sent again only if nobody was there to take it, so it is not stored twice.
func AwaitingLeader() jetstream.PublishOpt {
	return jetstream.WithRetryAttempts(int(Patience / jetstream.DefaultPubRetryWait))
}

// Connect is Conn for a server that the rig did not start.
func Connect(t T, url string, extra ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(url, append(extra, nats.Timeout(10*time.Second),
		nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.PingInterval(2*time.Second))...)
	must(t, "connect to NATS", err)
	t.Cleanup(conn.Close)
	return conn
}

// StreamLeader waits until a running node leads the stream.
func (s *NATSServers) StreamLeader(t T, stream string) *Node {
	t.Helper()
	js := s.JetStream(t)
	var leader *Node
	Eventually(t, "stream "+stream+" to have a leader", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		handle, err := js.Stream(ctx, stream)
		if err != nil {
			return err
		}
		cluster := handle.CachedInfo().Cluster
		for _, n := range s.Nodes {
			if n.Running() && (len(s.Nodes) == 1 || cluster != nil && cluster.Leader == n.natsName()) {
				leader = n
				return nil
			}
		}
		return fmt.Errorf("its cluster is %+v", cluster)
	})
	return leader
}

// IsCaughtUp reports whether a library's durable has passed all messages. One that is just being made can show nothing
// pending, but gets its bookmark only later.
func IsCaughtUp(c *jetstream.ConsumerInfo) bool {
	return c.Config.Metadata[bookmark.Key] != "" && c.NumPending == 0 && c.NumAckPending == 0
}

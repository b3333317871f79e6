package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	envName       = "chaos"
	envDir        = "/binlogd/envs/" + envName + "/"
	recordSubject = "binlogd." + envName + ".position"
	leaseTTL      = 2 * time.Second
	// timeout is the replicas' source.timeout and nats.timeout.
	timeout = time.Second
	// recovery is how long the stream may take to move again. Faults end by themselves well within it.
	recovery = time.Minute
)

// service is something that a replica connects to.
type service int

const (
	toMySQL service = iota
	toNATS
	toEtcd
	services
)

func (s service) String() string { return [...]string{"MySQL", "NATS", "etcd"}[s] }

// A fault holds the lock of what it breaks, so that no other mends it early.
type (
	// server is MySQL, or a cluster. Its one lock keeps the faults of single nodes from adding up to a lost quorum.
	server struct {
		nodes rig.Nodes
		mesh  rig.Mesh
		busy  sync.Mutex
	}
	// link leads from one client to a server, by a proxy for each node.
	link struct {
		proxies []*rig.Proxy
		busy    sync.Mutex
	}
	// client is a replica or a consumer.
	client struct {
		name    string
		process *rig.Process
		links   [services]link
		busy    sync.Mutex
	}
	replica struct {
		*rig.Replica
		client
		// keptLog is the log up to logRead, less the parts in which a halt was expected.
		keptLog string
		logRead int
	}
)

// open starts the link's proxies, and returns their URLs.
func (l *link) open(t rig.T, to *server, url func(addr string) string) string {
	var urls []string
	for i, n := range to.nodes {
		l.proxies = append(l.proxies, rig.NewProxy(t, n.Addr))
		urls = append(urls, url(l.proxies[i].Addr))
	}
	return strings.Join(urls, ",")
}

func (l *link) each(f func(*rig.Proxy)) {
	for _, p := range l.proxies {
		f(p)
	}
}

func (l *link) heal(t rig.T) { l.each(func(p *rig.Proxy) { p.Heal(t) }) }

func natsURL(addr string) string { return "nats://" + addr }

// cluster is three replicas and two consumers, with MySQL and three nodes each of NATS and etcd.
type cluster struct {
	mysql       *rig.MySQLServer
	natsServers *rig.NATSServers
	etcdServers *rig.EtcdServers
	servers     [services]server
	replicas    []*replica
	consumers   []*client
	journal     journal

	etcd     *clientv3.Client
	js       jetstream.JetStream
	stream   *rig.Stream
	observer *observer

	// writing is shared by the writers' transactions. A fault locks it to have the source to itself.
	writing sync.RWMutex
	marks   int
}

func startCluster(t rig.T, binary string) *cluster {
	// kill -9 can tear a page, which only the doublewrite buffer mends.
	mysql := rig.MySQL(t, "--performance-schema=OFF", "--innodb-doublewrite=1")
	nats := rig.MeshedNATSCluster(t)
	etcd := rig.MeshedEtcdCluster(t, "--heartbeat-interval=50", "--election-timeout=500")
	createTables(t, mysql)
	c := &cluster{
		mysql: mysql, natsServers: nats, etcdServers: etcd,
		servers: [services]server{
			toMySQL: {nodes: rig.Nodes{{Process: mysql.Process, Addr: mysql.Addr}}},
			toNATS:  {nodes: nats.Nodes, mesh: nats.Mesh},
			toEtcd:  {nodes: etcd.Nodes, mesh: etcd.Mesh},
		},
		journal:  journal(rig.WriteFile(t, "")),
		js:       nats.JetStream(t),
		stream:   rig.NewStream(t, nats.Conn(t), envName),
		observer: newObserver(t, nats.Conn(t)),
	}
	var err error
	c.etcd, err = dial.Etcd(config.Etcd{Endpoints: etcd.Endpoints()}) // unlike the rig's, it is back soon after a restart
	must(t, "connect to etcd", err)
	t.Cleanup(func() { _ = c.etcd.Close() })

	env := rig.NewEnv(envName, mysql.URL(), etcd.Endpoints(), nats.URL())
	for _, node := range []string{"a", "b", "c"} {
		c.startReplica(t, env, node, binary)
	}
	env.Await(t, api.Streaming)
	for _, name := range []string{"consumer-1", "consumer-2"} {
		c.startConsumer(t, name)
	}
	return c
}

func (c *cluster) startReplica(t rig.T, env *rig.Env, node, binary string) {
	r := &replica{}
	open := func(s service, url func(string) string) string { return r.links[s].open(t, &c.servers[s], url) }
	r.Replica = env.Add(t, node, rig.Settings{
		"source.url":           open(toMySQL, func(addr string) string { return rig.SourceURL(addr) }),
		"nats.url":             open(toNATS, natsURL),
		"etcd.endpoints":       open(toEtcd, func(addr string) string { return "http://" + addr }),
		"source.timeout":       timeout.String(),
		"nats.timeout":         timeout.String(),
		"nats.stream.replicas": "3",
		"etcd.lease_ttl":       leaseTTL.String(),
		"tables.exclude":       database + "." + excluded,
	})
	r.name, r.process = node, r.Process
	r.SetBinary(binary)
	r.Start(t)
	c.replicas = append(c.replicas, r)
}

// leases returns the members' leases by node, and the leader's node. Both are empty if etcd is down.
func (c *cluster) leases(ctx context.Context) (leases map[string][]clientv3.LeaseID, leader string) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	resp, err := c.etcd.Get(ctx, envDir, clientv3.WithPrefix())
	if err != nil {
		return nil, ""
	}
	leases = map[string][]clientv3.LeaseID{}
	var leading int64
	for _, kv := range resp.Kvs { // in order of key, so the leader precedes the members
		var member api.Member
		switch key := strings.TrimPrefix(string(kv.Key), envDir); {
		case key == "leader":
			leading = kv.Lease
		case strings.HasPrefix(key, "members/") && json.Unmarshal(kv.Value, &member) == nil:
			leases[member.Node] = append(leases[member.Node], clientv3.LeaseID(kv.Lease))
			if kv.Lease == leading {
				leader = member.Node
			}
		}
	}
	return leases, leader
}

// revoke takes away a replica's leases, and reports whether it had any.
func (c *cluster) revoke(ctx context.Context, r *replica) (revoked bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	leases, _ := c.leases(ctx)
	for _, lease := range leases[r.Node] {
		if _, err := c.etcd.Revoke(ctx, lease); err == nil {
			revoked = true
		}
	}
	return revoked
}

// order posts to the admin API of a replica that may be down, and reports whether it confirmed.
// It waits for the replica's answer: each new order restarts the leader's run, so hasty repeats can starve it.
func (r *replica) order(ctx context.Context, path, body string) bool {
	ctx, cancel := context.WithTimeout(ctx, recovery)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL+path, strings.NewReader(body))
	if err != nil {
		return false
	}
	req.Close = true
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// insist gives an order to one replica after another, until one confirms it.
func (c *cluster) insist(t rig.T, first int, path, body string) {
	turn := first
	if !within(t.Context(), recovery, func() bool {
		r := c.replicas[turn%len(c.replicas)]
		turn++
		return r.order(t.Context(), path, body)
	}) {
		t.Fatalf("no replica confirmed %s within %v", path, recovery)
	}
}

// terminate sends SIGTERM, on which a client must exit cleanly whatever else is broken.
func (c *client) terminate(t rig.T) {
	if code := c.process.Stop(t); code != 0 {
		t.Errorf("%s exits with %d on SIGTERM", c.process.Name, code)
	}
}

// settle waits until the replicas have agreed for a moment that the last writer leads and streams.
// What earlier faults set off is then over.
func (c *cluster) settle(t rig.T) {
	const steady = 300 * time.Millisecond
	var leader string
	var since time.Time
	rig.Eventually(t, "the replicas to agree on a streaming leader", func() error {
		if writer := c.observer.traffic().writer; writer != leader {
			leader, since = writer, time.Now()
		}
		for _, r := range c.replicas {
			s, err := r.TryStatus(t.Context())
			if err != nil || len(s.Members) != len(c.replicas) || s.EnvState != api.Streaming || s.Leader != leader {
				since = time.Now()
				return errors.Join(err, fmt.Errorf("%s wrote last, and %s says %+v", leader, r.Node, s))
			}
		}
		if time.Since(since) < steady {
			return errors.New("they have only just agreed")
		}
		return nil
	})
}

// drain waits until every replica has recovered and the stream has a last row, and stops the replicas.
func (c *cluster) drain(t rig.T) {
	for _, r := range c.replicas {
		r.AwaitStatus(t, "see three members, one streaming", func(s api.Status) bool {
			return len(s.Members) == len(c.replicas) && s.EnvState == api.Streaming
		})
	}
	const last = -1
	c.mysql.Exec(t, "INSERT INTO "+database+".accounts VALUES ("+strconv.Itoa(last)+", 0, 'the end')")
	c.stream.AwaitLast(t, database, "accounts", event.Insert, func(e event.Event) bool {
		var r row
		return json.Unmarshal(e.After, &r) == nil && r.ID == last
	})
	for _, r := range c.replicas {
		r.terminate(t)
	}
}

// writers returns the node that wrote each of the stream's records.
func (c *cluster) writers(t rig.T) []string {
	consumer, err := c.js.OrderedConsumer(t.Context(), event.StreamName(envName),
		jetstream.OrderedConsumerConfig{FilterSubjects: []string{recordSubject}})
	must(t, "read the records", err)
	iter, err := consumer.Messages()
	must(t, "read the records", err)
	defer iter.Stop()
	var nodes []string
	for {
		msg, err := iter.Next(jetstream.NextMaxWait(rig.Patience))
		must(t, "read a record", err)
		var record record.Record
		must(t, "decode a record", json.Unmarshal(msg.Data(), &record))
		nodes = append(nodes, record.Node)
		meta, err := msg.Metadata()
		must(t, "read a record", err)
		if meta.NumPending == 0 {
			return nodes
		}
	}
}

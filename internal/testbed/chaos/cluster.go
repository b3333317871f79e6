package main

import (
	"context"
	"encoding/json"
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
	server struct {
		*rig.Process
		busy   sync.Mutex
		killed bool // the last time that it went down
	}
	link struct {
		*rig.Proxy
		busy sync.Mutex
	}
	replica struct {
		*rig.Replica
		busy  sync.Mutex
		links [services]link
		// keptLog is the log up to logRead, less the parts in which a halt was expected.
		keptLog string
		logRead int
	}
)

// cluster is three replicas, each with a proxy of its own to each server.
type cluster struct {
	mysql    *rig.MySQLServer
	servers  [services]server
	replicas []*replica

	etcd     *clientv3.Client
	js       jetstream.JetStream
	stream   *rig.Stream
	observer *observer

	// writing is shared by the writers' transactions. A fault locks it to have the source to itself.
	writing sync.RWMutex
	marks   int
}

func startCluster(t rig.T, binary string) *cluster {
	mysql := rig.MySQL(t, "--performance-schema=OFF")
	nats := rig.NATS(t)
	etcd := rig.Etcd(t, "--heartbeat-interval=50", "--election-timeout=500")
	createTables(t, mysql)
	c := &cluster{
		mysql:    mysql,
		servers:  [services]server{{Process: mysql.Process}, {Process: nats.Nodes[0].Process}, {Process: etcd.Nodes[0].Process}},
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
		r := &replica{}
		for s, addr := range [services]string{mysql.Addr, nats.Nodes[0].Addr, etcd.Nodes[0].Addr} {
			r.links[s].Proxy = rig.NewProxy(t, addr)
		}
		r.Replica = env.Add(t, node, rig.Settings{
			"source.url":     rig.SourceURL(r.links[toMySQL].Addr),
			"nats.url":       "nats://" + r.links[toNATS].Addr,
			"etcd.endpoints": "http://" + r.links[toEtcd].Addr,
			"source.timeout": timeout.String(),
			"nats.timeout":   timeout.String(),
			"etcd.lease_ttl": leaseTTL.String(),
			"tables.exclude": database + "." + excluded,
		})
		r.SetBinary(binary)
		r.Start(t)
		c.replicas = append(c.replicas, r)
	}
	env.Await(t, api.Streaming)
	return c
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

// terminate sends SIGTERM, on which a replica must exit cleanly whatever else is broken.
func (r *replica) terminate(t rig.T) {
	if code := r.Stop(t); code != 0 {
		t.Errorf("%s exits with %d on SIGTERM", r.Name, code)
	}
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

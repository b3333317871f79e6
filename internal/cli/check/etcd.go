package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/replica/store"
)

const (
	// leastEtcdTimeout leaves time to connect and log in. The setting etcd.timeout allows for one request alone.
	leastEtcdTimeout = 3 * time.Second
	// defaultQuota holds for servers before 3.6, which do not tell theirs.
	defaultQuota = 2 << 30
	// manyRevisions is more than an hour of automatic compaction leaves behind.
	manyRevisions = 100_000

	compactRemedy = "Start etcd with --auto-compaction-retention=1h"
	roomRemedy    = "Run etcdctl compact, defrag and alarm disarm, or raise --quota-backend-bytes. " + compactRemedy
)

type etcdCheck struct {
	report
	// reached is the settings with only the endpoints that answered.
	reached config.Etcd
	view    *store.View // nil if it could not be read
}

func checkEtcd(ctx context.Context, cfg config.Config) etcdCheck {
	e := etcdCheck{report: report{target: "etcd"}, reached: cfg.Etcd}
	if len(cfg.Etcd.Endpoints) == 0 {
		e.unchecked("connection", "etcd.endpoints is not set", "binlogd run needs it; binlogd dev has etcd built in")
		return e
	}
	e.reached.Endpoints = nil
	e.reached.Timeout = max(cfg.Etcd.Timeout, leastEtcdTimeout)
	members := make([]etcdMember, len(cfg.Etcd.Endpoints))
	var wg sync.WaitGroup
	for i, endpoint := range cfg.Etcd.Endpoints {
		wg.Go(func() { members[i] = checkEtcdMember(ctx, e.reached, endpoint) })
	}
	wg.Wait()

	var clusters []uint64
	for _, m := range members {
		e.findings = append(e.findings, m.findings...)
		if m.reached {
			e.reached.Endpoints = append(e.reached.Endpoints, m.addr)
		}
		if m.cluster != 0 && !slices.Contains(clusters, m.cluster) {
			clusters = append(clusters, m.cluster)
		}
	}
	if len(clusters) > 1 {
		e.add(Fail, "cluster", "the endpoints belong to different clusters", "List one cluster's members in etcd.endpoints")
	} else if len(e.reached.Endpoints) > 0 {
		err := e.use(cfg.Env, func(env store.Env) error {
			e.keys(ctx, env)
			return nil
		})
		e.answered("access", err)
	}
	return e
}

// use calls f with a new connection to the endpoints that answered.
func (e *etcdCheck) use(name string, f func(store.Env) error) error {
	client, err := dial.Etcd(e.reached)
	if err != nil {
		return err
	}
	defer client.Close()
	return f(store.Env{Client: client, Prefix: e.reached.Prefix, Name: name, Timeout: e.reached.Timeout})
}

func (e *etcdCheck) keys(ctx context.Context, env store.Env) {
	view, err := env.Read(ctx)
	if err == nil {
		e.view = &view
		err = env.Writable(ctx)
	}
	switch {
	case errors.Is(err, rpctypes.ErrPermissionDenied), errors.Is(err, rpctypes.ErrUserEmpty):
		e.add(Fail, "access", err.Error(),
			"Log in as a user whose role has: etcdctl role grant-permission ROLE --prefix readwrite "+env.Prefix+"/")
	case errors.Is(err, rpctypes.ErrNoSpace):
		e.add(Fail, "access", "etcd is over its quota and takes no writes: "+rpctypes.ErrNoSpace.Error(), roomRemedy)
	case err != nil:
		e.add(Fail, "access", err.Error(), "Check that most of etcd's members run and reach each other")
	case view.Unreadable != nil:
		e.add(Fail, "access", view.Unreadable.Error(), "")
	default:
		e.pass("access", "may read and write under "+env.Prefix+"/")
	}
	if e.view != nil {
		e.compaction(ctx, env)
	}
}

// compaction looks at whether the first revision still exists, since etcd does not report its flags.
func (e *etcdCheck) compaction(ctx context.Context, env store.Env) {
	ctx, cancel := context.WithTimeout(ctx, env.Timeout)
	defer cancel()
	resp, err := env.Client.Get(ctx, env.Dir(), clientv3.WithRev(1))
	switch {
	case errors.Is(err, rpctypes.ErrCompacted):
		e.pass("compaction", "old revisions have been compacted")
	case !e.answered("compaction", err):
	case resp.Header.Revision > manyRevisions:
		e.add(Warn, "compaction",
			fmt.Sprintf("none of %d revisions was ever compacted, so etcd will fill up", resp.Header.Revision), compactRemedy)
	default:
		e.pass("compaction",
			fmt.Sprintf("none so far, at revision %d; etcd needs --auto-compaction-retention in the long run", resp.Header.Revision))
	}
}

type etcdMember struct {
	report
	reached bool
	cluster uint64
}

func checkEtcdMember(ctx context.Context, cfg config.Etcd, endpoint string) etcdMember {
	const remedy = "Check that etcd runs there, etcd.endpoints, and the TLS and login settings"
	m := etcdMember{report: report{target: "etcd", addr: endpoint}}
	cfg.Endpoints = []string{endpoint}
	client, err := dial.Etcd(cfg)
	if err != nil {
		m.add(Fail, "connection", err.Error(), remedy)
		return m
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	// The client's own Status waits for a connection, and then gives no cause but the deadline.
	var server peer.Peer
	resp, err := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).
		Status(ctx, &etcdserverpb.StatusRequest{}, grpc.WaitForReady(false), grpc.Peer(&server))
	if status.Code(err) == codes.PermissionDenied {
		m.reached = true
		m.unchecked("health", "this etcd shows its health and room only to its root role", "")
		return m
	}
	if err != nil {
		m.add(Fail, "connection", status.Convert(err).Message(), remedy)
		return m
	}
	m.reached = true
	m.cluster = resp.Header.ClusterId
	m.pass("connection", "version "+resp.Version)
	_, encrypted := server.AuthInfo.(credentials.TLSInfo)
	m.transport(encrypted, server.Addr.String(), "Use https:// in etcd.endpoints")
	m.healthAndRoom(resp)
	return m
}

func (m *etcdMember) healthAndRoom(resp *etcdserverpb.StatusResponse) {
	for _, alarm := range resp.Errors {
		remedy := "Bring back a majority of sound members"
		if strings.Contains(alarm, etcdserverpb.AlarmType_NOSPACE.String()) {
			remedy = roomRemedy
		}
		m.add(Fail, "health", alarm, remedy)
	}
	m.passIfClean("health", "has a leader and no alarm")

	quota := cmp.Or(resp.DbSizeQuota, defaultQuota)
	text := size(resp.DbSize) + " of " + size(quota) + " used"
	switch {
	case resp.DbSizeQuota == 0:
		text += ", if the quota is the default"
	case quota < 0:
		text = size(resp.DbSize) + " used, with no quota"
	}
	if nearlyFull(resp.DbSize, quota) {
		m.add(Warn, "room", text+"; a full etcd elects no leader", roomRemedy)
	}
	m.passIfClean("room", text)
}

func size(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

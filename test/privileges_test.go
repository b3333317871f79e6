package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// documented returns the code block of that language under "Least privileges" in the manual.
func documented(t *testing.T, language string) string {
	t.Helper()
	manual := rig.ReadFile(t, "../docs/operate/security.md")
	block := regexp.MustCompile("(?s)## Least privileges.*?```" + language + "\n(.*?)```").FindStringSubmatch(manual)
	if block == nil {
		t.Fatalf("docs/operate/security.md has no %s block", language)
	}
	return block[1]
}

// requireEtcdLogin carries out the manual's etcdctl commands, and turns authentication on.
func requireEtcdLogin(t *testing.T, etcd *rig.EtcdServers) {
	t.Helper()
	ctx, c := t.Context(), etcd.Client(t)
	for line := range strings.Lines(documented(t, "sh")) {
		switch w := strings.Fields(line); strings.Join(w[:3], " ") {
		case "etcdctl role add":
			orFatal(t, errorOf(c.RoleAdd(ctx, w[3])))
		case "etcdctl role grant-permission":
			kind, err := clientv3.StrToPermissionType(w[5])
			var end string
			if w[4] == "--prefix=true" {
				end = clientv3.GetPrefixRangeEnd(w[6])
			}
			orFatal(t, err, errorOf(c.RoleGrantPermission(ctx, w[3], w[6], end, kind)))
		case "etcdctl user add":
			orFatal(t, errorOf(c.UserAdd(ctx, w[3], oddPassword)))
		case "etcdctl user grant-role":
			orFatal(t, errorOf(c.UserGrantRole(ctx, w[3], w[4])))
		default:
			t.Fatalf("cannot carry out %q", line)
		}
	}
	orFatal(t, errorOf(c.UserAdd(ctx, "root", "root")), errorOf(c.UserGrantRole(ctx, "root", "root")), errorOf(c.AuthEnable(ctx)))
}

func TestLeastPrivileges(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	mysql := rig.MySQL(t, p.mysqlFlags()...)
	mysql.Unlogged(t, "DROP USER binlogd", strings.Replace(documented(t, "sql"), "mysql-password", rig.Password, 1))
	etcd, etcdAddr := p.etcd(t)
	requireEtcdLogin(t, etcd)
	as := func(user string) rig.Settings {
		return mergedSettings(p.tls("nats", p.client), rig.Settings{"nats.user": user, "nats.password": rig.Password})
	}
	f := onNATS(t, servers{mysql, etcd, shared.nats}, as("root"), p.natsConfig(), documented(t, "hcl"), fmt.Sprintf(
		`authorization {timeout: 30, users: [{user: root, password: %q}, {user: binlogd, password: %[1]q, permissions: $BINLOGD},
			{user: consumer, password: %[1]q, permissions: $CONSUMER}]}`, rig.Password))
	f.Name, f.stream = "prod", rig.NewStream(t, f.nats.ConnAs(t, as("root")), "prod")
	f.Plain = true // for the large row
	// The lease is longer than the test waits, so the takeover has to be a fast one.
	f.Settings = mergedSettings(f.Settings, patient(), as("binlogd"),
		p.tls("source", rig.Certificate{}), p.tls("etcd", p.server), rig.Settings{
			"env": "prod", "etcd.endpoints": etcdAddr, "etcd.prefix": "", "etcd.user": "binlogd", "etcd.password": oddPassword,
		})
	jetStreamAs := func(user string) jetstream.JetStream {
		js, err := jetstream.New(f.nats.ConnAs(t, as(user)), jetstream.WithDefaultTimeout(rig.Patience))
		orFatal(t, err)
		return js
	}

	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	b := f.Start(t, "b")
	const large = 6 << 20 // enough for the object's reader to meet flow control
	mysql.Exec(t, "USE "+f.db, "CREATE TABLE big (id SERIAL, v LONGTEXT)", fmt.Sprintf("INSERT big (v) VALUES (REPEAT('x', %d))", large))
	f.ledger.Insert(t, 3)
	if out := invoke(t, mergedSettings(f.Settings, as("consumer")), "tail", "--all", "--count=2", "--json").exit(0, ""); len(out) < large {
		t.Errorf("tail printed %d bytes, which is less than the large row", len(out))
	}
	consumer, err := jetStreamAs("consumer").CreateOrUpdateConsumer(t.Context(), "BINLOG_prod",
		jetstream.ConsumerConfig{Durable: "app", FilterSubject: event.Subject("prod", f.db, "ledger", "*")})
	orFatal(t, err)
	msg, err := consumer.Next(jetstream.FetchMaxWait(rig.Patience))
	orFatal(t, err)
	orFatal(t, msg.DoubleAck(t.Context()), errorOf(consumer.Info(t.Context())))
	a.AwaitMetric(t, "binlogd_consumer_backlog_messages", is(2), "consumer=app")
	a.AwaitMetric(t, "binlogd_measured", is(1), "part=binlog")
	// Only the leader's answers can tell the standby of this.
	b.AwaitStatus(t, "hear from the leader", func(s api.Status) bool { return s.State == api.Standby && s.Position == mysql.GTIDs(t) })

	// The successor finds a stream as another tool might have made it, and stores the large row a second time.
	root := jetStreamAs("root")
	stream, err := root.Stream(t.Context(), "BINLOG_prod")
	orFatal(t, err)
	config := stream.CachedInfo().Config
	config.AllowBatchPublish, config.AllowDirect = false, true
	orFatal(t, errorOf(root.UpdateStream(t.Context(), config)))
	a.Kill(t)
	f.ledger.Insert(t, 3)
	b.Await(t, api.Streaming)
	b.AwaitMetric(t, "binlogd_consumer_oldest_unread_age_seconds", atLeast(0.001), "consumer=app")
	f.ledger.Audit(t, f.stream)
	if info, err := stream.Info(t.Context()); err != nil || !info.Config.AllowBatchPublish {
		t.Errorf("fast ingest was not switched on: %v", err)
	}
	invoke(t, f.Settings, "disconnect").exit(0, "")
	invoke(t, f.Settings, "position", "set", "earliest", "--yes").exit(0, "")
	b.Post(t, "/v1/connect", "")
	b.AwaitMetric(t, "binlogd_events_published_total", atLeast(1), "table=big", "op=insert")
	if log := f.nats.Nodes[0].Log(t); strings.Contains(log, "Violation") {
		t.Errorf("NATS denied something:\n%s", log)
	}
	// The check finds nothing missing, and says what these privileges hide from it.
	runCheck(t, 0, f.Settings).only(t, "pass nats permissions", "pass etcd access", "pass source grants", "warn [a-z]+ [a-z]+: not checked")
}

//go:build upgrade

package upgrade

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestTheReleaseTakesOverAmongNoticesAndBackfills(t *testing.T) {
	t.Parallel()
	env, mysql, nats := newEnv(t)
	mysql.Exec(t, "CREATE DATABASE shop", "USE shop", "CREATE TABLE a (id INT PRIMARY KEY)",
		"CREATE TABLE b (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES a (id) ON DELETE CASCADE)",
		"INSERT a SELECT n FROM "+rig.Numbers(1000))
	env.Settings["etcd.lease_ttl"] = "10s"
	leader := present.start(t, env, "new")
	leader.Await(t, api.Streaming)
	successor := released.start(t, env, "old")
	successor.Await(t, api.Standby)
	consumer, err := nats.JetStream(t).CreateConsumer(t.Context(), event.StreamName(env.Name), jetstream.ConsumerConfig{
		Durable: "search", FilterSubjects: []string{event.NoticeSubjects(env.Name), event.BackfillSubjects(env.Name)},
	})
	check(t, err)
	await := func(subject string) {
		rig.Eventually(t, "a message on "+subject, func() error {
			m, err := consumer.Next()
			if err == nil && m.Subject() != subject {
				return fmt.Errorf("the last was on %s", m.Subject())
			}
			return err
		})
	}
	leader.Post(t, "/v1/snapshots", `{"tables": ["shop.a"], "for": "search", "rate": 10}`)
	await(event.BackfillSubject(env.Name, "search", "shop", "a"))
	mysql.Exec(t, "DELETE FROM shop.a WHERE id = 500")
	await(event.NoticeSubject(env.Name, "shop", "b"))
	leader.Kill(t)
	successor.Await(t, api.Streaming)
	mysql.Exec(t, "INSERT shop.a VALUES (-1)")

	var got []string
	for _, m := range rig.NewStream(t, nats.Conn(t), env.Name).Read(t, 2) {
		got = append(got, m.Op+" "+string(m.Key))
	}
	if want := []string{`delete {"id":500}`, `insert {"id":-1}`}; !slices.Equal(got, want) {
		t.Errorf("the events are %q, want %q", got, want)
	}
	status := successor.Status(t)
	if len(status.Snapshots) != 1 || status.Snapshots[0].State != "cancelled" {
		t.Errorf("the release lists the snapshots %+v, want one that is cancelled", status.Snapshots)
	}
}

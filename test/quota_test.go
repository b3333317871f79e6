package test

import (
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestEtcdOverItsQuotaIsNamed(t *testing.T) {
	t.Parallel()
	const advice = "over its quota.*defrag and alarm disarm"
	s := shared
	s.etcd = rig.Etcd(t, "--quota-backend-bytes=1000000")
	f := s.newFixture(t, "quota").steady()
	a, b := f.startPair(t)
	client := f.etcd.Client(t)
	// One write that would not fit raises the alarm, which then refuses all.
	if _, err := client.Put(t.Context(), "/filler", strings.Repeat("x", 1_000_000)); err == nil {
		t.Fatal("etcd took more than its quota")
	}

	// The leader keeps its lease and streams on, until its next checkpoint shows the danger.
	f.ledger.Sync(t, f.stream)
	f.mysql.Rotate(t)
	awaitWarning(t, a, "over its quota")
	awaitWarning(t, b, "over its quota")
	a.AwaitMetric(t, "binlogd_etcd_full", is(1))
	f.ledger.Sync(t, f.stream)
	runCheck(t, 1, f.Settings).expect(t, "fail etcd access: etcd is "+advice)

	stopCleanly(t, a)
	a.Start(t)
	for _, r := range []*rig.Replica{a, b} {
		awaitCause(t, r, advice)
		if log := r.Log(t); !strings.Contains(log, "alarm disarm") {
			t.Errorf("the log of %s lacks the remedy:\n%s", r.Node, log)
		}
	}

	_, err := client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{Alarm: etcdserverpb.AlarmType_NONE})
	must(t, err)
	warnings := f.Await(t, api.Streaming).Status(t).Warnings
	if slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "quota") }) {
		t.Errorf("with room again the warnings are %q", warnings)
	}
	f.ledger.Sync(t, f.stream)
}

package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// find compares binlogd find with a bare consumer of the same events.
func find(t rig.T, rounds int) []table {
	c := &consumerBench{servers: startServers(t)}
	c.present = rig.BuildFiles(t, "", consumerSource+"main.go", consumerSource+"present.go")
	b := c.write(t, headline())
	var bare, found []float64
	c.publish(t, b, func(t rig.T, env string, _ float64) {
		for range rounds {
			bare = append(bare, c.drain(t, env, b, consumerCase{flags: []string{"-mode=bare"}}).rate)
			found = append(found, c.search(t, env, b))
		}
	})
	t.Logf("bare: %.0f; find: %.0f", bare, found)
	result := table{
		caption: fmt.Sprintf("Events a second through a table's %d. The consumer's clock starts once it has connected, "+
			"and that of find when its process starts. Medians of %d runs; %s.", b.events, rounds, c.versions(t)),
		header: []string{"", "events/s", "of the bare consumer's"},
	}
	result.add("a bare JetStream consumer", perSecond(median(bare)), "")
	result.add("binlogd find", perSecond(median(found)), fmt.Sprintf("%.0f%%", 100*median(found)/median(bare)))
	return []table{result}
}

// search returns the events a second of one run of binlogd find.
func (c *consumerBench) search(t rig.T, env string, b backlog) float64 {
	cmd := exec.CommandContext(t.Context(), rig.Binary(t), "find", "--json", b.db+".orders", "7")
	cmd.Env = rig.Settings{"env": env, "nats.url": c.natsURL}.Environ()
	began := time.Now()
	out, err := cmd.Output()
	elapsed := time.Since(began)
	check(t, err)
	var h api.RowHistory
	check(t, json.Unmarshal(out, &h))
	if len(h.Changes) != 1 || h.Read != uint64(b.events) {
		t.Fatalf("find has read %d of %d events, and found %d changes of one insert", h.Read, b.events, len(h.Changes))
	}
	return float64(b.events) / elapsed.Seconds()
}

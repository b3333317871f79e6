package main

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// throughput drains each workload with binlogd and its peers. They take turns, so that a slow minute hits all alike.
func throughput(workloads ...workload) func(t rig.T, rounds int) []table {
	return func(t rig.T, rounds int) []table {
		s, jvm := startServers(t), startDebezium(t)
		rates := table{
			caption: fmt.Sprintf("Rows of the binlog a second, from a backlog into JetStream. Medians of %d runs; %s.", rounds, s.versions(t)),
			header:  []string{"workload", "binlogd", "the limit", "plain Go", "Debezium", "of the limit", "× plain Go", "× Debezium"},
		}
		costs := table{
			caption: "Microseconds of CPU for each row: each publisher's own, and the servers' while binlogd runs.",
			header:  []string{"workload", "binlogd", "the limit", "plain Go", "Debezium", "of plain Go", "NATS", "MySQL"},
		}
		for i, w := range workloads {
			b := s.write(t, w)
			if i == 0 {
				s.drainWithDebezium(t, b, jvm) // warms it up
			}
			var runs [4][]drainResult
			var messages []*nats.Msg
			for range rounds {
				runs[0] = append(runs[0], s.drainWithBinlogd(t, b, &messages))
				runs[1] = append(runs[1], s.drainAtTheLimit(t, b, messages))
				runs[2] = append(runs[2], s.drainWithCanal(t, b))
				runs[3] = append(runs[3], s.drainWithDebezium(t, b, jvm))
			}
			t.Logf("%s: %v", w.name, runs)
			own, limit, plain, debezium := medians(runs[0]), medians(runs[1]), medians(runs[2]), medians(runs[3])
			limitRate, share := perSecond(limit.rate), percent(own.rate/limit.rate)
			if w.events < w.rows { // it has no rows to pass over
				limitRate, share = "", ""
			}
			rates.add(w.name, perSecond(own.rate), limitRate, perSecond(plain.rate), perSecond(debezium.rate),
				share, times(own.rate/plain.rate), times(own.rate/debezium.rate))
			costs.add(w.name, microseconds(own.own), microseconds(limit.own), microseconds(plain.own), microseconds(debezium.own),
				percent(float64(own.own)/float64(plain.own)), microseconds(own.nats), microseconds(own.mysql))
		}
		return []table{rates, costs}
	}
}

// network drains the headline workload into a NATS that is further away, and into one that keeps three copies.
func network(t rig.T, rounds int) []table {
	s := startServers(t)
	b := s.write(t, headline())
	result := table{
		caption: fmt.Sprintf("Rows a second in %s. Medians of %d runs; %s.", b.name, rounds, s.versions(t)),
		header:  []string{"NATS", "binlogd", "the limit", "of the limit"},
	}
	var messages []*nats.Msg
	compare := func(name string) {
		var own, limit []drainResult
		for range rounds {
			own = append(own, s.drainWithBinlogd(t, b, &messages))
			limit = append(limit, s.drainAtTheLimit(t, b, messages))
		}
		t.Logf("%s: %v %v", name, own, limit)
		result.add(name, perSecond(medians(own).rate), perSecond(medians(limit).rate), percent(medians(own).rate/medians(limit).rate))
	}
	compare("direct")
	proxy := rig.NewProxy(t, s.nats.Nodes[0].Addr)
	s.natsURL = "nats://" + proxy.Addr
	compare("through a proxy")
	proxy.Delay(2 * time.Millisecond)
	compare("through a proxy that adds 2 ms each way")
	s.use(t, rig.NATSCluster(t))
	compare("3 nodes, 3 copies")
	return []table{result}
}

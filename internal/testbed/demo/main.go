// Command demo shows binlogd surviving the death of its leader, on throwaway
// servers. `make demo` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/cli/dev"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func main() {
	keep := flag.Bool("keep", false, "leave everything running until Ctrl-C")
	flag.Parse()
	if err := run(*keep); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(keep bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := rig.Run(ctx, func(t rig.T) {
		d := start(t)
		d.showEvents(t)
		killed := d.killLeader(t)
		if keep {
			killed.Start(t)
			d.stay(t)
		}
	})
	if err == nil {
		fmt.Println("\nCleaned up.")
		if !keep {
			fmt.Println("`make demo KEEP=1` leaves it all running to play with.")
		}
	}
	return err
}

type demo struct {
	mysql   *rig.MySQLServer
	servers *dev.Servers
	env     *rig.Env
	stream  *rig.Stream
	ledger  *rig.Ledger
}

func heading(text string) { fmt.Printf("\n%s\n", text) }

func line(format string, args ...any) { fmt.Printf("   %s\n", fmt.Sprintf(format, args...)) }

func start(t rig.T) *demo {
	heading("1. Start MySQL, etcd, NATS and two replicas of binlogd")
	d := &demo{mysql: rig.AsInstalled.MySQL(t)}
	d.mysql.Exec(t, "CREATE DATABASE shop",
		"CREATE TABLE shop.orders (id INT PRIMARY KEY, status VARCHAR(20), total DECIMAL(8,2))")
	d.ledger = rig.NewLedger(t, d.mysql, "traffic")
	line("MySQL %s is on %s, with its own defaults and a binlog in ROW format", d.mysql.Value(t, "SELECT VERSION()"), d.mysql.Addr)

	var err error
	d.servers, err = dev.Start(t.Context(), dev.Options{DataDir: rig.TempDir(t)})
	if err != nil {
		t.Fatalf("start etcd and NATS: %v", err)
	}
	t.Cleanup(d.servers.Close)
	d.stream = rig.NewStream(t, rig.Connect(t, d.servers.NATSURL), "demo")

	d.env = rig.NewEnv("demo", d.mysql.URL(), []string{d.servers.EtcdEndpoint}, d.servers.NATSURL)
	d.env.Start(t, "a").Await(t, api.Streaming)
	d.env.Start(t, "b").Await(t, api.Standby)
	line("replica a is streaming, replica b stands by")
	return d
}

func (d *demo) showEvents(t rig.T) {
	heading("2. Change rows, and read their events from JetStream")
	for i, statement := range []string{
		"INSERT INTO shop.orders VALUES (7, 'new', 19.90)",
		"UPDATE shop.orders SET status = 'paid' WHERE id = 7",
		"DELETE FROM shop.orders WHERE id = 7",
	} {
		d.mysql.Exec(t, statement)
		m := d.stream.Read(t, i+1)[i]
		line("mysql> %s", statement)
		line("  %s", m.Subject)
		if m.Before != nil {
			line("    before %s", m.Before)
		}
		if m.After != nil {
			line("    after  %s", m.After)
		}
	}
}

// killLeader returns the replica that it killed.
func (d *demo) killLeader(t rig.T) *rig.Replica {
	heading("3. Kill the leader while a writer keeps committing")
	writer := d.ledger.StartWriter(t, 5*time.Millisecond)
	writer.Advance(t, 100)
	leader := d.env.Await(t, api.Streaming)
	killedAt := time.Now()
	leader.Kill(t)
	line("kill -9 %d (replica %s)", leader.PID(), leader.Node)
	line("replica %s has taken over", d.env.Await(t, api.Streaming).Node)
	writer.Advance(t, 100)
	writer.Stop()

	heading("4. Compare the stream with the database")
	messages := d.ledger.Audit(t, d.stream)
	var silence time.Duration
	for i, m := range messages[1:] {
		if m.Stored.After(killedAt) {
			silence = max(silence, m.Stored.Sub(messages[i].Stored))
		}
	}
	line("%d events: none lost, none repeated, all in commit order", len(messages))
	line("replaying them gives what SELECT gives")
	line("the longest pause after the kill was %v", silence.Round(time.Millisecond))
	return leader
}

// stay says how to play with the demo, and waits for a signal.
func (d *demo) stay(t rig.T) {
	config := filepath.Join(rig.TempDir(t), "binlogd.yaml")
	settings := fmt.Sprintf("env: demo\nsource:\n  url: %s\netcd:\n  endpoints: [%q]\nnats:\n  url: %s\n",
		d.mysql.URL(), d.servers.EtcdEndpoint, d.servers.NATSURL)
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	d.ledger.StartWriter(t, 2*time.Second)

	heading("Everything keeps running until Ctrl-C, with a slow writer on traffic.ledger. Try:")
	line("%s tail --config %s", rig.Binary(t), config)
	line("%s status --config %s", rig.Binary(t), config)
	line("mysql --user root --socket %s shop", d.mysql.Socket)
	for _, r := range d.env.Replicas {
		line("curl %s/v1/status    # replica %s, process %d", r.URL, r.Node, r.PID())
	}
	<-t.Context().Done()
	for _, r := range d.env.Replicas {
		r.ExpectExit() // killing them is part of playing
	}
}

package dev_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/cli/dev"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
)

// visit starts the servers on dir, calls use with their clients, and stops them.
func visit(t *testing.T, dir string, use func(context.Context, *clientv3.Client, jetstream.JetStream) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, err := dev.Start(ctx, dev.Options{DataDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	etcd, err := dial.Etcd(config.Etcd{Endpoints: []string{s.EtcdEndpoint}})
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Close()
	conn, err := dial.NATS(config.NATS{URL: config.Secret(s.NATSURL), Timeout: 10 * time.Second}, "test")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	if err := use(ctx, etcd, js); err != nil {
		t.Fatal(err)
	}
}

func TestStateSurvivesARestartAndBelongsToOneProcess(t *testing.T) {
	dir := t.TempDir()
	visit(t, dir, func(ctx context.Context, etcd *clientv3.Client, js jetstream.JetStream) error {
		if _, err := dev.Start(ctx, dev.Options{DataDir: dir}); err == nil || !strings.Contains(err.Error(), "another binlogd dev is using") {
			t.Errorf("a second start on the directory gave %v", err)
		}
		if _, err := etcd.Put(ctx, "key", "kept"); err != nil {
			return err
		}
		if _, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}}); err != nil {
			return err
		}
		_, err := js.Publish(ctx, "s", []byte("kept"))
		return err
	})
	visit(t, dir, func(ctx context.Context, etcd *clientv3.Client, js jetstream.JetStream) error {
		got, err := etcd.Get(ctx, "key")
		if err != nil {
			return err
		}
		stream, err := js.Stream(ctx, "S")
		if err != nil {
			return err
		}
		if messages := stream.CachedInfo().State.Msgs; got.Count != 1 || messages != 1 {
			t.Errorf("%d keys and %d messages survived, want one of each", got.Count, messages)
		}
		return nil
	})
}

func TestABusyPortNamesItsFlagAndReleasesTheDirectory(t *testing.T) {
	busy, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	dir, port := t.TempDir(), busy.Addr().(*net.TCPAddr).Port
	for flag, o := range map[string]dev.Options{
		"--etcd-port": {DataDir: dir, EtcdPort: port},
		"--nats-port": {DataDir: dir, NATSPort: port},
	} {
		if _, err := dev.Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want an error that names %s", err, flag)
		}
	}
}

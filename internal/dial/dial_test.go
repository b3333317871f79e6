package dial_test

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
)

func TestEtcdDoesNotWaitForAServer(t *testing.T) {
	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	client, err := dial.Etcd(config.Etcd{Endpoints: []string{mute.Addr().String()}, Timeout: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	_ = client.Close()
}

func TestNATSHidesCredentialsAndBuffersNothing(t *testing.T) {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, Username: "u", Password: "right"})
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	defer s.Shutdown()
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	as := func(password string) config.NATS {
		return config.NATS{URL: config.Secret("nats://u:" + password + "@" + s.Addr().String()), Timeout: 10 * time.Second}
	}
	for _, password := range []string{"hunter2", "hunter2%zz", "hunter2/x"} {
		if _, err := dial.NATS(as(password), "test"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password %q gave %v", password, err)
		}
	}

	lost := make(chan struct{}, 2)
	conn, err := dial.NATS(as("right"), "test", nats.DisconnectErrHandler(func(*nats.Conn, error) { lost <- struct{}{} }))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	s.Shutdown()
	<-lost
	if err := conn.Publish("s", nil); !errors.Is(err, nats.ErrReconnectBufExceeded) {
		t.Errorf("publishing without a server gave %v", err)
	}
}

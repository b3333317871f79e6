package dev

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"syscall"

	"go.etcd.io/etcd/server/v3/embed"
)

func (s *Servers) startEtcd(ctx context.Context, dir string, port int) error {
	client := []url.URL{{Scheme: "http", Host: net.JoinHostPort(loopback, strconv.Itoa(port))}}
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = client, client
	cfg.ListenPeerUrls = nil // a cluster of one has no peer to listen for
	cfg.EnableGRPCGateway = false
	cfg.AutoCompactionMode = embed.CompactorModePeriodic
	cfg.AutoCompactionRetention = "1h"
	// etcd logs errors at every clean stop. Keep only what ends the process.
	cfg.LogLevel = "panic"
	cfg.LogFormat = "console"

	etcd, err := embed.StartEtcd(cfg)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use; choose another with --etcd-port, or 0 for any", port)
	}
	if err != nil {
		return err
	}
	s.etcd = etcd
	s.EtcdEndpoint = "http://" + etcd.Clients[0].Addr().String()
	select {
	case <-etcd.Server.ReadyNotify():
		return nil
	case err := <-etcd.Err():
		return fmt.Errorf("it stopped: %w", err)
	case <-ctx.Done():
		etcd.Server.Stop() // else Close waits for a server that may never serve
		return ctx.Err()
	}
}

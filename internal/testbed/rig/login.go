package rig

import (
	"github.com/nats-io/nats.go"
)

// ConnAs is Conn for a server that demands what s gives: the nats.tls files, and
// nats.user and nats.password, nats.token or nats.credentials_file.
func (s *NATSServers) ConnAs(t T, as Settings) *nats.Conn {
	t.Helper()
	options := []nats.Option{nats.UserInfo(as["nats.user"], as["nats.password"]), nats.Token(as["nats.token"])}
	if ca := as["nats.tls.ca_file"]; ca != "" {
		options = append(options, nats.RootCAs(ca), nats.ClientCert(as["nats.tls.cert_file"], as["nats.tls.key_file"]))
	}
	if file := as["nats.credentials_file"]; file != "" {
		options = append(options, nats.UserCredentials(file))
	}
	return Connect(t, s.URL(), options...)
}

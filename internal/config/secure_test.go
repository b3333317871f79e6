package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestAnyTLSKeyOrSecureSchemeTurnsTLSOn(t *testing.T) {
	ca := rig.NewAuthority(t)
	cert := ca.Issue(t, "a")
	serving := fmt.Sprintf("admin.tls: {cert_file: %s, key_file: %s}\n", cert.CertFile, cert.KeyFile)
	for _, c := range []struct{ yaml, variable, want string }{
		{"source.tls: {enabled: false, skip_verify: false}", "", "http://e:2379 "},
		{"source.tls.enabled: yes", "", "source http://e:2379 "},
		{"", "SOURCE_TLS_CA_FILE=" + write(t, "\ufeff"+strings.ReplaceAll(read(t, ca.File), "\n", "\r\n")), "source http://e:2379 "},
		{"etcd.tls.server_name: '[::1]'", "", "etcd https://e:2379 "},
		{"", "ETCD_ENDPOINTS=HTTPS://e", "etcd https://e:2379 "},
		{"nats.tls.skip_verify: true", "", "nats http://e:2379 "},
		{"", "NATS_URL=nats://a,tls://b", "nats http://e:2379 "},
		{serving, "ADMIN_ADVERTISE=a", "admin http://e:2379 https://a:8470"},
		{serving, "ADMIN_LISTEN=https://:8470", "admin http://e:2379 "},
	} {
		cfg := must(t, minimal+c.yaml, "BINLOGD_"+c.variable)
		var got string
		for _, files := range []*TLS{cfg.Source.TLS, cfg.Etcd.TLS, cfg.NATS.TLS, cfg.Admin.TLS} {
			if files != nil {
				got += files.Section + " "
			}
		}
		got += cfg.Etcd.Endpoints[0] + " " + cfg.Admin.Advertise
		if got != c.want {
			t.Errorf("%q gave %q, want %q", c.yaml+c.variable, got, c.want)
		}
	}
}

func TestContradictionsGetOneError(t *testing.T) {
	ca := rig.NewAuthority(t)
	a, b := ca.Issue(t, "a"), ca.Issue(t, "b")
	user, _ := nkeys.CreateUser()
	seed, err := user.Seed()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ yaml, variable, want string }{
		{"source.tls: true", "", "expected keys such as source.tls.enabled"},
		{"", "SOURCE_URL=mysql://u:hunter2@db?tls=true", "TLS with source.tls"},
		{"source.tls: {enabled: false, server_name: a}", "", "source.tls.enabled is false"},
		{"etcd.tls.enabled: false", "ETCD_ENDPOINTS=https://e", "etcd.tls.enabled is false"},
		{"nats.tls.enabled: false", "NATS_URL=tls://n", "nats.tls.enabled is false"},
		{"etcd.tls.enabled: true", "ETCD_ENDPOINTS=http://e", "has http:// although etcd.tls is on"},
		{"admin.tls.enabled: true", "ADMIN_ADVERTISE=http://a", "has http:// although admin.tls is on"},
		{"admin.tls.enabled: true", "ADMIN_LISTEN=http://a", "has http:// although admin.tls is on"},
		{"admin.tls.ca_file: " + ca.File, "", "needs admin.tls.cert_file"},
		{"", "ADMIN_LISTEN=https://a", "needs admin.tls.cert_file"},
		{"nats.tls.skip_verify: true", "NATS_TLS_CA_FILE=" + ca.File, "would ignore"},
		{"etcd.tls.cert_file: " + a.CertFile, "", "go together"},
		{"etcd.tls.cert_file: " + a.CertFile, "ETCD_TLS_KEY_FILE=" + b.KeyFile, "does not match"},
		{"source.tls.ca_file: hunter2", "", "cannot read source.tls.ca_file: no such file"},
		{"source.tls.ca_file: " + a.KeyFile, "", "holds no certificate"},
		{"", "SOURCE_TLS_KEY_FILE=-----BEGIN hunter2", "not its content"},
		{"source.tls.server_name: db:3306", "", "without a scheme or a port"},
		{"etcd.user: u:hunter2", "", "the name alone"},
		{"etcd.password: hunter2", "", "go together"},
		{"nats.user: u", "", "go together"},
		{"nats: {user: u, password: hunter2, token: hunter2}", "", "nats.password and also nats.token"},
		{"nats.password: hunter2", "NATS_URL=u@n", "a login in nats.url and also"},
		{"nats.nkey_file: " + write(t, "hunter2"), "", "holds no user's seed"},
		{"nats.credentials_file: " + write(t, string(seed)), "", "name it as nats.nkey_file"},
	} {
		_, err := load(t, AllParts, minimal+c.yaml, "BINLOGD_"+c.variable)
		if err == nil || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gave %v, want %q", c.yaml+c.variable, err, c.want)
		}
	}
}

func TestAServerWithOnlyOldTLSIsToldFromOtherFailures(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}
	server.StartTLS()
	defer server.Close()
	var dialer tls.Dialer
	_, refusal := dialer.DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	if refusal == nil {
		t.Fatal("the client has accepted TLS 1.1")
	}
	for err, want := range map[error]bool{
		refusal: true,
		errors.New("writeAuthHandshake: tls: first record does not look like a TLS handshake"): true, // MySQL 5.7.20
		errors.New("readInitialHandshake: invalid protocol version 72, must >= 10"):            false,
	} {
		if remedy := TLSRemedy("source", err); strings.Contains(remedy, "TLS 1.2") != want {
			t.Errorf("for %q the remedy is %q", err, remedy)
		}
	}
}

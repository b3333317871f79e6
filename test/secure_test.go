package test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// Both hold the rig's password, which the rig looks for in all that binlogd prints.
const (
	oddPassword   = rig.Password + "@$#%/:?-longer-than-a-scramble"
	wrongPassword = rig.Password + "-wrong"
)

// pki is an authority, a server's and a client's certificate from it, and a stranger's of both kinds.
type pki struct {
	ca, otherCA              string
	server, client, stranger rig.Certificate
}

func newPKI(t *testing.T) pki {
	t.Helper()
	ca, other := rig.NewAuthority(t), rig.NewAuthority(t)
	return pki{ca.File, other.File, ca.Issue(t, "server"), ca.Issue(t, "binlogd"), other.Issue(t, "binlogd")}
}

// tls gives a section's settings that trust the authority and present cert, which may be zero.
func (p pki) tls(section string, cert rig.Certificate) rig.Settings {
	return rig.Settings{section + ".tls.ca_file": p.ca, section + ".tls.cert_file": cert.CertFile, section + ".tls.key_file": cert.KeyFile}
}

func (p pki) mysqlFlags() []string {
	return []string{"--ssl-ca=" + p.ca, "--ssl-cert=" + p.server.CertFile, "--ssl-key=" + p.server.KeyFile}
}

func (p pki) natsConfig() string {
	return fmt.Sprintf("tls {ca_file: %q, cert_file: %q, key_file: %q, verify: true, timeout: 30}", p.ca, p.server.CertFile, p.server.KeyFile)
}

// etcd starts a server that has a plain port, for the test, and one that demands a client certificate.
func (p pki) etcd(t *testing.T, flags ...string) (etcd *rig.EtcdServers, secureAddr string) {
	t.Helper()
	plain, secure := rig.Addr(t), rig.Addr(t)
	return rig.EtcdAt(t, plain, append(flags, "--listen-client-urls=http://"+plain+",https://"+secure, "--bcrypt-cost=4",
		"--client-cert-auth", "--trusted-ca-file="+p.ca, "--cert-file="+p.server.CertFile, "--key-file="+p.server.KeyFile)...), secure
}

func mergedSettings(all ...rig.Settings) rig.Settings {
	s := rig.Settings{}
	for _, more := range all {
		maps.Copy(s, more)
	}
	return s
}

func orFatal(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// awaitCause waits for a status whose error matches pattern.
func awaitCause(t *testing.T, r *rig.Replica, pattern string) {
	t.Helper()
	s := r.AwaitStatus(t, "report "+pattern, func(s api.Status) bool { return regexp.MustCompile(pattern).MatchString(s.Error) })
	t.Log(s.Error)
	if strings.Contains(s.Error, rig.Password) || strings.Contains(s.Error, "deadline exceeded") {
		t.Errorf("the status holds a secret or a timeout: %s", s.Error)
	}
}

// refused requires that a replica with these settings stays up and names the cause.
func (f *fixture) refused(t *testing.T, pattern string, settings ...rig.Settings) {
	t.Helper()
	r := f.Start(t, "refused", settings...)
	awaitCause(t, r, pattern)
	stopCleanly(t, r)
}

// admitted requires that a replica with these settings streams, and returns its log.
func (f *fixture) admitted(t *testing.T, settings ...rig.Settings) string {
	t.Helper()
	r := f.Start(t, "admitted", settings...)
	r.Await(t, api.Streaming)
	f.ledger.Sync(t, f.stream)
	stopCleanly(t, r)
	return r.Log(t)
}

// renewed starts a replica with the wrong authority and certificate, and mends one file after the other under it.
func (f *fixture) renewed(t *testing.T, p pki, section string) *rig.Replica {
	t.Helper()
	both := func(c rig.Certificate) string {
		return rig.WriteFile(t, rig.ReadFile(t, c.CertFile)+rig.ReadFile(t, c.KeyFile))
	}
	ca, pair := rig.WriteFile(t, rig.ReadFile(t, p.otherCA)), both(p.stranger)
	r := f.Start(t, "renewed", rig.Settings{section + ".tls.ca_file": ca, section + ".tls.cert_file": pair, section + ".tls.key_file": pair})
	awaitCause(t, r, "signed by unknown authority.*"+section+".tls.ca_file")
	rig.ReplaceFile(t, ca, p.ca)
	awaitCause(t, r, section+".tls.cert_file")
	rig.ReplaceFile(t, pair, both(p.client))
	r.Await(t, api.Streaming)
	f.ledger.Sync(t, f.stream)
	return r
}

func TestSecureSource(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	f := shared.withMySQL(rig.MySQL(t, append(p.mysqlFlags(), "--bind-address=127.0.0.1,::1")...)).newFixture(t, "secure_source").steady()
	f.Settings["source.url"] = "mysql://binlogd:" + oddPassword + "@" + f.mysql.Addr
	trusting := p.tls("source", rig.Certificate{})
	// A new password also empties the account's entry in the cache of caching_sha2_password.
	account := func(require string) {
		plugin := "WITH caching_sha2_password"
		if f.mysql.MariaDB {
			plugin = ""
		}
		f.mysql.Unlogged(t, "ALTER USER binlogd IDENTIFIED "+plugin+" BY '"+oddPassword+"' REQUIRE "+require, "FLUSH PRIVILEGES")
	}

	account("NONE")
	f.admitted(t)
	f.refused(t, "Access denied", rig.Settings{"source.password": wrongPassword})

	account("SSL")
	f.admitted(t, trusting, rig.Settings{
		"source.url":           "binlogd@" + strings.Replace(f.mysql.Addr, "127.0.0.1", "[::1]", 1),
		"source.password_file": rig.WriteFile(t, "\ufeff"+oddPassword+"\r\n"),
	})
	f.refused(t, "Access denied.*source.tls")
	runCheck(t, 0, f.Settings, trusting).only(t, "pass source tls: the connection is encrypted")
	f.refused(t, "valid for "+rig.CertifiedName+".*source.tls.server_name", trusting, rig.Settings{"source.tls.server_name": "other.invalid"})
	if log := f.admitted(t, rig.Settings{"source.tls.skip_verify": "true"}); !strings.Contains(log, "source.tls.skip_verify is on") {
		t.Error("skip_verify gets no warning")
	}

	account("X509")
	f.refused(t, "Access denied.*X509", trusting)
	stopCleanly(t, f.renewed(t, p, "source"))

	// dev has its own etcd and NATS, to which their settings do not apply.
	dev := invoke(t, mergedSettings(f.Settings, p.tls("source", p.client),
		p.tls("admin", p.server), p.tls("etcd", p.client), p.tls("nats", p.client)),
		"dev", "--etcd-port=0", "--nats-port=0", "--admin-listen=127.0.0.1:0")
	dev.await(dev.stdout, "admin  https://")
	dev.await(dev.stderr, "streaming")
	dev.interrupt(os.Interrupt)

	f.mysql.Stop(t)
	f.mysql.Args = append(f.mysql.Args, "--tls-version=", "--loose-skip-ssl")
	f.mysql.Start(t)
	f.refused(t, "does not support TLS", trusting)
}

func TestSecureEtcd(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	etcd, secureAddr := p.etcd(t, "--log-level=warn", "--auth-token=jwt,sign-method=ES256,ttl=3s,priv-key="+p.server.KeyFile)
	requireEtcdLogin(t, etcd)
	f := servers{shared.mysql, etcd, shared.nats}.newFixture(t, "secure_etcd")
	f.Settings["etcd.endpoints"], f.Settings["etcd.prefix"] = secureAddr, "/binlogd"
	secure, login := p.tls("etcd", p.client), rig.Settings{"etcd.user": "binlogd", "etcd.password": oddPassword}
	plain := rig.Settings{"etcd.endpoints": etcd.Nodes[0].Addr}

	stopCleanly(t, f.renewed(t, p, "etcd")) // the certificate's name is the user
	f.Settings["etcd.timeout"] = "300ms"    // which each attempt without a connection lasts
	f.refused(t, "etcd.tls.enabled")
	f.refused(t, "etcd.tls.cert_file", p.tls("etcd", rig.Certificate{}))
	f.refused(t, "valid for "+rig.CertifiedName, secure, rig.Settings{"etcd.tls.server_name": "other.invalid"})
	f.refused(t, "speaks TLS", secure, plain)
	delete(f.Settings, "etcd.timeout")
	f.refused(t, "wants a login", plain)
	f.refused(t, "invalid user ID or password; [^;]*etcd.password$", secure, login, rig.Settings{"etcd.password": wrongPassword})
	f.refused(t, "permission denied.*/other/", secure, login, rig.Settings{"etcd.prefix": "/other", "etcd.lease_ttl": longLease})

	// This certificate names no user, so only the password can let the replica in.
	etcd.Kill(t)
	r := f.Start(t, "a", patient(), p.tls("etcd", p.server), login,
		rig.Settings{"etcd.tls.server_name": rig.CertifiedName, "etcd.lease_ttl": "8s"})
	awaitCause(t, r, "connection refused")
	etcd.Start(t)
	since := r.Await(t, api.Streaming).Since
	rig.Eventually(t, "two tokens to expire", func() error {
		expired := regexp.MustCompile(`"token-fingerprint":"[^"]*"`).FindAllString(etcd.Nodes[0].Log(t), -1)
		slices.Sort(expired)
		if len(slices.Compact(expired)) < 2 {
			return errors.New("etcd has rejected fewer")
		}
		return nil
	})
	if s := r.Status(t); s.State != api.Streaming || !s.Since.Equal(since) {
		t.Errorf("an expired token interrupted the replica: %+v", s)
	}

	etcd.Kill(t)
	etcd.Nodes[0].Args = append(etcd.Nodes[0].Args, "--auth-token=simple") // which voids every token
	etcd.Start(t)
	retryOrder(t, r, "/v1/connect", "")
	r.Await(t, api.Streaming)
	f.ledger.Audit(t, f.stream)
}

func TestSecureAdmin(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	f := shared.newFixture(t, "secure_admin")
	served := rig.Certificate{
		CertFile: rig.WriteFile(t, rig.ReadFile(t, p.stranger.CertFile)),
		KeyFile:  rig.WriteFile(t, rig.ReadFile(t, p.stranger.KeyFile)),
	}
	settings := mergedSettings(f.Settings, p.tls("admin", served), rig.Settings{"admin.listen": "[::1]:0", "admin.token": oddPassword})
	run := invoke(t, settings, "run")
	addr := run.await(run.stderr, `advertise=https://(\S+)`)
	run.await(run.stderr, "streaming")

	invoke(t, settings, "health", "--admin-listen", addr).exit(0, "")
	invoke(t, settings, "status").exit(1, "set admin.tls.ca_file")
	rig.ReplaceFile(t, served.CertFile, p.server.CertFile)
	rig.ReplaceFile(t, served.KeyFile, p.server.KeyFile)
	settings["admin.tls.key_file"] = "unreadable"
	if s := invoke(t, settings, "disconnect", "--json").status(); s.Members[0].Admin != "https://"+addr || s.Disconnect == nil {
		t.Errorf("the status is %+v", s)
	}
	run.await(run.stderr, `order=disconnect.* by=.*::1`)
	invoke(t, settings, "status", "--admin", addr).exit(0, "")
	invoke(t, settings, "status", "--admin", "http://"+addr).exit(2, "although admin.tls is on")
	invoke(t, nil, "status", "--admin", addr).exit(1, "https://")
	run.interrupt(os.Interrupt)

	f.Start(t, "plain").Await(t, api.Disconnected)
	invoke(t, settings, "status").exit(1, "is not HTTPS")
}

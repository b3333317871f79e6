package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// TLS secures one kind of connection. Its files are read for each connection,
// so that renewed ones need no restart.
type TLS struct {
	Section    string // source, etcd, nats or admin
	CAFile     string // empty for the system's authorities
	CertFile   string
	KeyFile    string
	ServerName string // empty for the host that is dialled
	SkipVerify bool
}

// Client returns the configuration for one outgoing connection.
func (t *TLS) Client() (*tls.Config, error) {
	roots, err := t.Roots()
	if err != nil {
		return nil, err
	}
	c := &tls.Config{RootCAs: roots, ServerName: t.ServerName, InsecureSkipVerify: t.SkipVerify} //nolint:gosec // only when asked for by name
	if t.CertFile != "" {
		// Go withholds a listed certificate that the server would not trust, which hides the reason for the refusal.
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return t.Certificate() }
	}
	return c, nil
}

// Roots reads the authorities to trust. Nil stands for the system's.
func (t *TLS) Roots() (*x509.CertPool, error) {
	if t.CAFile == "" {
		return nil, nil
	}
	text, err := ReadText(t.CAFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s.tls.ca_file: %w", t.Section, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s.tls.ca_file holds no certificate in PEM form", t.Section)
	}
	return pool, nil
}

// Certificate reads binlogd's own certificate and key.
func (t *TLS) Certificate() (*tls.Certificate, error) {
	cert, err := ReadText(t.CertFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s.tls.cert_file: %w", t.Section, err)
	}
	key, err := ReadText(t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s.tls.key_file: %w", t.Section, err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s.tls.cert_file and %[1]s.tls.key_file must be a certificate and its unencrypted key, in PEM form: %w",
			t.Section, err)
	}
	return &pair, nil
}

const oldTLSRemedy = "binlogd needs TLS 1.2 or later, so turn that on at the server or upgrade it"

// TLSRemedy says which of a section's settings would mend a failed handshake,
// or nothing if err is no such failure. It goes by the text, which is all that
// gRPC and go-mysql keep of the cause.
func TLSRemedy(section string, err error) string {
	for _, c := range []struct{ sign, remedy string }{
		{"signed by unknown authority", "set *.ca_file to the authority that signed the server's certificate"},
		{"x509: certificate has expired", "renew the server's certificate, or correct this host's clock"},
		{"x509: certificate is valid for", "use a name from the server's certificate, as the host or as *.server_name"},
		{"x509:", "give the server a certificate with its address as a subject alternative name, or set *.server_name to a name that it has. " +
			"If it has none, as when MySQL has generated it, *.skip_verify encrypts without verifying the server"},
		{"tls: protocol version not supported", oldTLSRemedy},
		{"tls: server selected unsupported protocol version", oldTLSRemedy},
		// Builds of MySQL 5.7 with yaSSL have only older versions, and refuse in plain text.
		{"writeAuthHandshake: tls: first record does not look like", oldTLSRemedy},
		{"remote error: tls:", "set *.cert_file and *.key_file to a certificate that the server accepts"},
		{"closed by remote after TLS handshake", "set *.cert_file and *.key_file to a certificate that the server accepts"},
		{"does not support TLS", "turn TLS on at the server, or remove the * settings"},
		{"secure connection not available", "turn TLS on at the server, or remove the * settings"},
		{"HTTP response to HTTPS client", "turn TLS on at the server, or remove the * settings"},
		{"handshake failed", "check that the server speaks TLS on this port, and the * settings"},
	} {
		if strings.Contains(err.Error(), c.sign) {
			return strings.ReplaceAll(c.remedy, "*", section+".tls")
		}
	}
	return ""
}

// A tlsDraft is one section's TLS keys as they were written.
type tlsDraft struct {
	TLS
	on, off bool // by the enabled key
	byURL   bool // an address has a secure scheme
}

func (t *tlsDraft) keys(section string, parts Part) []key {
	own := "to present to the server"
	if section == "admin" {
		own = "with which a replica serves HTTPS"
	}
	enable := func(text string) (err error) {
		t.on, err = parseBool(text)
		t.off = !t.on
		return err
	}
	name := section + ".tls."
	return []key{
		{name + "enabled", parts, toggle, "", enable, "use TLS; implied by the other " + name + "* settings"},
		{name + "ca_file", parts, 0, "", into(&t.CAFile, parsePath), "PEM `file` of the authorities to trust (default: the system's)"},
		{name + "cert_file", parts, 0, "", into(&t.CertFile, parsePath), "PEM `file` of the certificate " + own},
		{name + "key_file", parts, 0, "", into(&t.KeyFile, parsePath), "PEM `file` of that certificate's key"},
		{name + "server_name", parts, 0, "", into(&t.ServerName, parseServerName),
			"`name` to expect in the server's certificate (default: its host)"},
		{name + "skip_verify", parts, toggle, "", into(&t.SkipVerify, parseBool), "accept any server certificate, which lets an impostor in"},
	}
}

func (t *tlsDraft) wanted() bool { return t.on || t.byURL || t.TLS != TLS{} }

// scheme is that of an HTTP address which names none.
func (t *tlsDraft) scheme() string {
	if t.wanted() && !t.off {
		return "https"
	}
	return "http"
}

// finish returns nil for plain text. It reads the authorities, and the certificate if that will be used.
func (t *tlsDraft) finish(section string, presents bool) (*TLS, error) {
	switch {
	case !t.wanted():
		return nil, nil
	case t.off:
		return nil, fmt.Errorf("%s.tls.enabled is false, but an address or another %[1]s.tls setting asks for TLS; "+
			"remove one or the other", section)
	case t.SkipVerify && t.CAFile != "":
		return nil, fmt.Errorf("%s.tls.skip_verify would ignore %[1]s.tls.ca_file; keep one", section)
	case (t.CertFile == "") != (t.KeyFile == ""):
		return nil, fmt.Errorf("%s.tls.cert_file and %[1]s.tls.key_file go together; set both, to one file if it holds both", section)
	}
	done := t.TLS
	done.Section = section
	if !presents {
		done.CertFile, done.KeyFile = "", ""
	}
	_, err := done.Roots()
	if err == nil && done.CertFile != "" {
		_, err = done.Certificate()
	}
	return &done, err
}

func (d *draft) finishTLS(parts Part) error {
	// The admin certificate is the replica's. A command may share its settings without the right to read its key.
	serves := parts&PartReplica != 0
	var errs [4]error
	d.Source.TLS, errs[0] = d.sourceTLS.finish("source", true)
	d.Etcd.TLS, errs[1] = d.etcdTLS.finish("etcd", true)
	d.NATS.TLS, errs[2] = d.natsTLS.finish("nats", true)
	d.Admin.TLS, errs[3] = d.adminTLS.finish("admin", serves)
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	if serves && d.Admin.TLS != nil && d.Admin.TLS.CertFile == "" {
		return errors.New("admin.tls is on, so a replica needs admin.tls.cert_file and admin.tls.key_file to serve HTTPS")
	}
	for _, t := range []*TLS{d.Source.TLS, d.Etcd.TLS, d.NATS.TLS} {
		if t != nil && t.SkipVerify {
			d.Warnings = append(d.Warnings, t.Section+".tls.skip_verify is on, so whoever intercepts the connection can pose as the server")
		}
	}
	return nil
}

func parsePath(text string) (string, error) {
	if strings.Contains(text, "\n") || strings.Contains(text, "-----BEGIN") {
		return "", errors.New("must be the path of a file, not its content")
	}
	return text, nil
}

func parseServerName(text string) (string, error) {
	if name := strings.Trim(text, "[]"); hostName.MatchString(name) || isIP(name) {
		return name, nil
	}
	return "", errors.New("must be a DNS name or an IP address, without a scheme or a port")
}

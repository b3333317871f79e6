package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// CertifiedName is the one DNS name in an Authority's certificates. It resolves to nothing.
const CertifiedName = "server.invalid"

// Certificate is a pair of PEM files.
type Certificate struct{ CertFile, KeyFile string }

// Authority is a certificate authority that nothing else trusts.
type Authority struct {
	// File holds its certificate.
	File string

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority makes an authority.
func NewAuthority(t T) *Authority {
	t.Helper()
	a := &Authority{key: newKey(t), cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: "rig " + rand.Text()}, KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}}
	a.File = a.sign(t, a.cert, a.key)
	return a
}

// Issue makes a certificate for a client with that common name, or for a server on loopback.
func (a *Authority) Issue(t T, name string) Certificate {
	t.Helper()
	key := newKey(t)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, "encode a key", err)
	return Certificate{KeyFile: writePEM(t, "PRIVATE KEY", der), CertFile: a.sign(t, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{CertifiedName},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, key)}
}

func (a *Authority) sign(t T, cert *x509.Certificate, key *ecdsa.PrivateKey) string {
	t.Helper()
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), a.key)
	must(t, "sign a certificate", err)
	return writePEM(t, "CERTIFICATE", der)
}

func newKey(t T) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, "make a key", err)
	return key
}

func writePEM(t T, kind string, der []byte) string {
	t.Helper()
	return WriteFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
}

// WriteFile puts text in a new private file, and returns its path.
func WriteFile(t T, text string) string {
	t.Helper()
	path := filepath.Join(TempDir(t), "file")
	must(t, "write a file", os.WriteFile(path, []byte(text), 0o600))
	return path
}

// ReadFile returns a file's text.
func ReadFile(t T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, "read a file", err)
	return string(text)
}

// ReplaceFile gives path the content of another file in one step, as a renewal does.
func ReplaceFile(t T, path, with string) {
	t.Helper()
	must(t, "replace a file", os.Rename(WriteFile(t, ReadFile(t, with)), path))
}

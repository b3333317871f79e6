package rig

import (
	"fmt"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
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

// NKey is a key that NATS knows someone by.
type NKey struct {
	Public, Seed string
	pair         nkeys.KeyPair
}

// NewUserNKey makes a user's key.
func NewUserNKey(t T) NKey { return newNKey(t, nkeys.PrefixByteUser) }

func newNKey(t T, kind nkeys.PrefixByte) NKey {
	t.Helper()
	pair, err := nkeys.CreatePair(kind)
	must(t, "make an nkey", err)
	public, err := pair.PublicKey()
	must(t, "read an nkey", err)
	seed, err := pair.Seed()
	must(t, "read an nkey", err)
	return NKey{Public: public, Seed: string(seed), pair: pair}
}

func (k NKey) sign(t T, claims jwt.Claims) string {
	t.Helper()
	token, err := claims.Encode(k.pair)
	must(t, "sign a JWT", err)
	return token
}

// NATSAccount is an account with JetStream under an operator, and one user in it.
type NATSAccount struct {
	// Config makes a server trust the operator.
	Config  []string
	User    NKey
	account NKey
}

// NewNATSAccount makes all of their keys.
func NewNATSAccount(t T) NATSAccount {
	t.Helper()
	operator, account, system := newNKey(t, nkeys.PrefixByteOperator), newNKey(t, nkeys.PrefixByteAccount), newNKey(t, nkeys.PrefixByteAccount)
	limits := jwt.NewAccountClaims(account.Public)
	limits.Limits.DiskStorage = jwt.NoLimit
	return NATSAccount{User: NewUserNKey(t), account: account, Config: []string{
		"operator: " + operator.sign(t, jwt.NewOperatorClaims(operator.Public)),
		"system_account: " + system.Public, "resolver: MEMORY", "authorization {timeout: 30}",
		fmt.Sprintf("resolver_preload: {%s: %q, %s: %q}",
			account.Public, operator.sign(t, limits), system.Public, operator.sign(t, jwt.NewAccountClaims(system.Public))),
	}}
}

// Credentials returns the text of the user's .creds file. expires is in Unix time, or zero for never.
func (a NATSAccount) Credentials(t T, expires int64) string {
	t.Helper()
	claims := jwt.NewUserClaims(a.User.Public)
	claims.Expires = expires
	text, err := jwt.FormatUserConfig(a.account.sign(t, claims), []byte(a.User.Seed))
	must(t, "format credentials", err)
	return string(text)
}

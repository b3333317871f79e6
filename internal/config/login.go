package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nkeys"
)

func parseUser(text string) (string, error) {
	if strings.Contains(text, ":") || len(text) > 255 || !printable(text) {
		return "", errors.New("must be the name alone, without a colon; the password has a key of its own")
	}
	return text, nil
}

// checkLogins refuses half a login, and more than one.
func (d *draft) checkLogins() error {
	n := d.NATS
	if (d.Etcd.User == "") != (d.Etcd.Password == "") {
		return errors.New("etcd.user and etcd.password go together; set both or neither")
	}
	var ways []string
	for _, way := range []struct {
		name string
		set  bool
	}{
		{"a login in nats.url", strings.Contains(string(n.URL), "@")},
		{"nats.user or nats.password", n.User != "" || n.Password != ""},
		{"nats.token", n.Token != ""},
		{"nats.nkey_file", n.NKeyFile != ""},
		{"nats.credentials_file", n.CredentialsFile != ""},
	} {
		if way.set {
			ways = append(ways, way.name)
		}
	}
	switch {
	case len(ways) > 1:
		return fmt.Errorf("NATS takes one way to log in, but there is %s; keep one", strings.Join(ways, " and also "))
	case (n.User == "") != (n.Password == ""):
		return errors.New("nats.user and nats.password go together; set both or neither")
	case n.NKeyFile == "" && n.CredentialsFile == "":
		return nil
	}
	_, err := n.Identity()
	return err
}

// Identity is a NATS user who logs in by signing.
type Identity struct {
	Key       nkeys.KeyPair
	PublicKey string
	JWT       string // empty for a bare nkey
}

// Identity reads the nkey or credentials file, whichever is set.
func (n NATS) Identity() (id Identity, err error) {
	name := "nats.nkey_file"
	if n.CredentialsFile != "" {
		name = "nats.credentials_file"
	}
	text, err := ReadText(cmp.Or(n.CredentialsFile, n.NKeyFile))
	if err != nil {
		return id, fmt.Errorf("cannot read %s: %w", name, err)
	}
	text = append(bytes.TrimSpace(text), '\n')
	id.Key, err = nkeys.ParseDecoratedUserNKey(text)
	if err == nil {
		id.PublicKey, err = id.Key.PublicKey()
	}
	if err != nil {
		return id, fmt.Errorf("%s holds no user's seed, which starts with SU: %w", name, err)
	}
	// Without a JWT the library returns the seed, which must never be sent.
	jwt, _ := nkeys.ParseDecoratedJWT(text)
	switch hasJWT := strings.HasPrefix(jwt, "eyJ") && !strings.Contains(jwt, "\n"); {
	case hasJWT && n.CredentialsFile == "":
		return id, errors.New("nats.nkey_file holds a JWT too; name it as nats.credentials_file")
	case !hasJWT && n.CredentialsFile != "":
		return id, errors.New("nats.credentials_file holds a seed but no JWT; name it as nats.nkey_file")
	case hasJWT:
		id.JWT = jwt
	}
	return id, nil
}

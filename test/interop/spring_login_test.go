//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// tryLogins starts the application with each way to log in but a password, on a NATS that demands it.
func (s *springShop) tryLogins(t *testing.T, jar string) {
	const token = "a@long:token"
	ca, key, account := rig.NewAuthority(t), rig.NewUserNKey(t), rig.NewNATSAccount(t)
	server, client := ca.Issue(t, "server"), ca.Issue(t, "application")
	asOnWindows := func(text string) string { return rig.WriteFile(t, strings.ReplaceAll(text, "\n", "\r\n")) }
	credentials := asOnWindows(account.Credentials(t, 0))
	const bundle = "SPRING_SSL_BUNDLE_PEM_NATS_"

	for _, c := range []struct {
		name, secret string
		config       []string
		// own is the test's login.
		own rig.Settings
		env []string
	}{{
		name: "a token and a client certificate", secret: token,
		config: []string{
			fmt.Sprintf("authorization {timeout: 30, token: %q}", token),
			fmt.Sprintf("tls {ca_file: %q, cert_file: %q, key_file: %q, verify: true, timeout: 30}", ca.File, server.CertFile, server.KeyFile),
		},
		own: rig.Settings{
			"nats.token": token, "nats.tls.ca_file": ca.File, "nats.tls.cert_file": client.CertFile, "nats.tls.key_file": client.KeyFile,
		},
		env: []string{
			"BINLOGD_NATS_TOKEN=" + token, "BINLOGD_NATS_SSL_BUNDLE=nats", bundle + "TRUSTSTORE_CERTIFICATE=" + ca.File,
			bundle + "KEYSTORE_CERTIFICATE=" + client.CertFile, bundle + "KEYSTORE_PRIVATEKEY=" + client.KeyFile,
		},
	}, {
		name: "an nkey", secret: key.Seed,
		config: []string{fmt.Sprintf("authorization {timeout: 30, users: [{user: test, password: x}, {nkey: %s}]}", key.Public)},
		own:    rig.Settings{"nats.user": "test", "nats.password": "x"},
		env:    []string{"BINLOGD_NATS_NKEY_FILE=" + asOnWindows(key.Seed+"\n")},
	}, {
		name: "a credentials file", secret: account.User.Seed,
		config: account.Config,
		own:    rig.Settings{"nats.credentials_file": credentials},
		env:    []string{"BINLOGD_NATS_CREDENTIALS_FILE=" + credentials},
	}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			nats := rig.NATS(t, c.config...)
			js, err := jetstream.New(nats.ConnAs(t, c.own))
			check(t, err)
			_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{
				Name: event.StreamName(springEnv), Subjects: []string{event.Subjects(springEnv)},
			})
			check(t, err)
			app := s.start(t, "application", jar, append(c.env, "BINLOGD_NATS_URL="+nats.URL())...)
			app.awaitHealth(t, http.StatusOK, `"state":"RUNNING"`)
			app.stop(t)
			if strings.Contains(app.Log(t), c.secret) {
				t.Error("the log has the secret")
			}
		})
	}
}

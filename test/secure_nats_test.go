package test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// onNATS returns a fixture on a server with that configuration, which the test itself reaches with the given settings.
func onNATS(t *testing.T, s servers, own rig.Settings, config ...string) *fixture {
	t.Helper()
	f, server := s.newFixture(t, "secure_nats"), rig.NATS(t, config...)
	f.Settings["nats.url"], f.nats = server.URL(), server
	f.stream = rig.NewStream(t, server.ConnAs(t, own), f.Name)
	return f
}

func TestSecureNATSWithUsers(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	key := rig.NewUserNKey(t)
	secure, login := p.tls("nats", p.client), rig.Settings{"nats.user": "u", "nats.password": oddPassword}
	f := onNATS(t, shared, mergedSettings(secure, login), p.natsConfig(),
		fmt.Sprintf(`authorization {timeout: 30, users: [{user: u, password: %q}, {nkey: %s},
			{user: denied, password: %[1]q, permissions: {publish: "$JS.API.STREAM.>"}},
			{user: mute, password: %[1]q, permissions: {publish: {deny: "binlog.>"}}}]}`, oddPassword, key.Public))

	f.admitted(t, secure, rig.Settings{"nats.url": "tls://u:" + oddPassword + "@" + f.nats.Nodes[0].Addr})
	log := f.admitted(t, secure, rig.Settings{"nats.nkey_file": rig.WriteFile(t, "\ufeff"+key.Seed+"\r\n")})
	if strings.Contains(log, key.Seed) {
		t.Error("the log holds the seed")
	}
	f.refused(t, "Authorization Violation.*credentials", secure, rig.Settings{"nats.nkey_file": rig.WriteFile(t, rig.NewUserNKey(t).Seed)})
	f.refused(t, "Authorization Violation", secure, login, rig.Settings{"nats.password": wrongPassword})
	denied := rig.Settings{"nats.user": "denied"}
	f.refused(t, `Permissions Violation for Publish to "binlogd\.`, secure, login, denied)
	// The command ends at its timeout.
	tail := invoke(t, mergedSettings(f.Settings, secure, login, denied, rig.Settings{"nats.timeout": "5s"}), "tail")
	// This permission is first needed in the middle of a run. The last replica below publishes the row.
	f.ledger.Insert(t, 1)
	f.refused(t, `Permissions Violation for Publish to "binlog\.`+f.Name+`\..*docs/operate/security.md`,
		secure, login, rig.Settings{"nats.user": "mute"})
	tail.exit(1, "Permissions Violation")
	f.refused(t, "signed by unknown authority", login)
	f.refused(t, "secure connection not available", secure, rig.Settings{"nats.url": shared.nats.URL()})
	maps.Copy(f.Settings, login)
	f.renewed(t, p, "nats")
	f.ledger.Audit(t, f.stream)
}

func TestSecureNATSWithAToken(t *testing.T) {
	t.Parallel()
	f := onNATS(t, shared, rig.Settings{"nats.token": oddPassword}, fmt.Sprintf("authorization {timeout: 30, token: %q}", oddPassword))
	f.admitted(t, rig.Settings{"nats.token_file": rig.WriteFile(t, oddPassword+"\n")})
	f.refused(t, "Authorization Violation", rig.Settings{"nats.token": wrongPassword})
}

func TestSecureNATSWithACredentialsFile(t *testing.T) {
	t.Parallel()
	account := rig.NewNATSAccount(t)
	credentials := func(expires int64) string {
		return rig.WriteFile(t, strings.ReplaceAll(account.Credentials(t, expires), "\n", "\r\n"))
	}
	valid, file := credentials(0), credentials(1)
	f := onNATS(t, shared, rig.Settings{"nats.credentials_file": valid}, account.Config...)

	r := f.Start(t, "a", rig.Settings{"nats.credentials_file": file})
	awaitCause(t, r, "correct binlogd's NATS credentials")
	rig.ReplaceFile(t, file, valid)
	r.Request(t, "POST", "/v1/connect", "")
	r.Await(t, api.Streaming)
	f.ledger.Sync(t, f.stream)
	r.AwaitMetric(t, "binlogd_measured", is(1), "part=stream") // on the connection that lasts as long as the process
	if strings.Contains(r.Log(t), account.User.Seed) {
		t.Error("the log holds the seed")
	}
}

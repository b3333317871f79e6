package sink_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/sink"
)

func (f fixture) expectUnfit(err error, remedy string) {
	f.Helper()
	if !errors.Is(err, sink.ErrUnfit) || !strings.Contains(err.Error(), remedy) {
		f.Errorf("got %v, want a mention of %q", err, remedy)
	}
}

func TestClusterWithTooFewServers(t *testing.T) {
	f := newFixture(t, rig.NATSCluster(t))
	f.cfg.Replicas = 5
	_, err := sink.Open(t.Context(), f.js.Conn(), f.cfg)
	f.expectUnfit(err, "lower nats.stream.replicas")
}

func TestAccountWithoutTheTier(t *testing.T) {
	f := newFixture(t, current)
	key := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		f.must(err)
		public, err := pair.PublicKey()
		f.must(err)
		return pair, public
	}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		f.must(err)
		return token
	}
	operator, operatorID := key(nkeys.PrefixByteOperator)
	account, accountID := key(nkeys.PrefixByteAccount)
	_, systemID := key(nkeys.PrefixByteAccount)
	user, userID := key(nkeys.PrefixByteUser)
	limits := jwt.NewAccountClaims(accountID)
	limits.Limits.JetStreamTieredLimits = jwt.JetStreamTieredLimits{"R3": {DiskStorage: 1 << 20}}
	server := rig.NATS(t, "operator: "+sign(jwt.NewOperatorClaims(operatorID), operator), "system_account: "+systemID,
		"resolver: MEMORY", "authorization {timeout: 30}", "resolver_preload: {",
		accountID+": "+sign(limits, operator), systemID+": "+sign(jwt.NewAccountClaims(systemID), operator), "}")
	token := sign(jwt.NewUserClaims(userID), account)
	conn := rig.Connect(t, server.URL(), nats.UserJWT(func() (string, error) { return token, nil }, user.Sign))
	_, err := sink.Open(t.Context(), conn, f.cfg)
	f.expectUnfit(err, "a number that the account has limits for")
}

func TestBucketThatPersistsLaterIsRefused(t *testing.T) {
	f := newFixture(t, current)
	log := f.open()
	_, err := f.js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "OBJ_" + f.name, Subjects: []string{"$O." + f.name + ".>"}, AllowRollup: true, PersistMode: jetstream.AsyncPersistMode,
	})
	f.must(err)
	f.expectUnfit(log.StoreObject(t.Context(), sink.Object{Name: "x", Data: strings.NewReader("x"), Size: 1}), "persist_mode async")
}

package test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/publish/pipeline"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// ownFault is a wrong setting of one replica.
type ownFault struct {
	name  string
	wrong func(t *testing.T, f *fixture) rig.Settings
	// isFirst means that the environment has never run.
	isFirst bool
	// phrase is in the errors of both the leader and the probe.
	phrase string
}

func fixed(key, value string) func(*testing.T, *fixture) rig.Settings {
	return func(*testing.T, *fixture) rig.Settings { return rig.Settings{key: value} }
}

// accountWith makes an account with just these grants.
func accountWith(grants ...string) func(*testing.T, *fixture) rig.Settings {
	return func(t *testing.T, f *fixture) rig.Settings {
		t.Helper()
		user := uniqueName("user")
		statements := []string{"CREATE USER " + user + " IDENTIFIED BY '" + rig.Password + "'"}
		for _, grant := range grants {
			statements = append(statements, "GRANT "+grant+" TO "+user)
		}
		f.mysql.Unlogged(t, statements...)
		return rig.Settings{"source.url": "mysql://" + user + ":" + rig.Password + "@" + f.mysql.Addr}
	}
}

func natsUser(name string) func(*testing.T, *fixture) rig.Settings {
	return func(*testing.T, *fixture) rig.Settings { return rig.Settings{"nats.user": name, "nats.password": "x"} }
}

const ownFaultUsers = `no_auth_user: root
	authorization {timeout: 30, users: [{user: root, password: x},
		{user: no_events, password: x, permissions: {publish: {deny: "binlog.>"}}},
		{user: no_reading, password: x, permissions: {publish: {deny: "$JS.API.STREAM.MSG.GET.>"}}},
		{user: no_definitions, password: x, permissions: {publish: {deny: "binlogd.*.definitions.>"}}}]}`

func ownFaults(other *rig.MySQLServer) []ownFault {
	const replication, references = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*", "REFERENCES ON *.*"
	return []ownFault{
		{name: "no REPLICATION SLAVE", wrong: accountWith("REPLICATION CLIENT ON *.*", references), phrase: "lacks a replication grant"},
		{name: "no REPLICATION CLIENT", wrong: accountWith("REPLICATION SLAVE ON *.*", references), phrase: "lacks a replication grant"},
		{name: "no definitions", wrong: accountWith(replication), phrase: "may not read the definition"},
		{
			name: "definitions of another database", wrong: accountWith(replication, "SELECT ON elsewhere.*"), isFirst: true,
			phrase: "may not see its definition: run GRANT REFERENCES",
		},
		{name: "another server", wrong: fixed("source.url", other.URL()), phrase: "source " + other.Addr},
		{name: "TLS that cannot be had", wrong: fixed("source.tls.enabled", "true"), phrase: "source.tls"},
		{name: "the source's server-id", phrase: "source.server_id", wrong: func(_ *testing.T, f *fixture) rig.Settings {
			return rig.Settings{"source.server_id": formatID(f.mysql.ServerID)}
		}},
		{name: "a start that does not exist", wrong: fixed("source.start", "binlog.999999:4"), isFirst: true, phrase: "source.start"},
		{name: "no permission for events", wrong: natsUser("no_events"), phrase: "Permissions Violation"},
		{name: "no permission to read", wrong: natsUser("no_reading"), phrase: "Permissions Violation"},
		{name: "no permission for definitions", wrong: natsUser("no_definitions"), isFirst: true, phrase: "Permissions Violation"},
		{name: "another domain", wrong: fixed("nats.domain", "elsewhere"), phrase: "nats.domain"},
		{name: "too small a stream", wrong: fixed("nats.stream.max_bytes", "9KiB"), isFirst: true, phrase: "nats.stream.max_bytes"},
		{name: "too many copies", wrong: fixed("nats.stream.replicas", "3"), isFirst: true, phrase: "nats.stream.replicas"},
	}
}

func TestALeaderWithAWrongSettingHandsOver(t *testing.T) {
	t.Parallel()
	own := servers{rig.NoMetadata.MySQL(t), shared.etcd, rig.NATS(t, ownFaultUsers)}
	for _, c := range ownFaults(shared.mysql) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := own.newFixture(t, "own").steady()
			// Both replicas start here, and not from whenever they first reach the source.
			f.Settings["source.start"] = f.mysql.GTIDs(t)
			if !c.isFirst {
				first := f.Start(t, "first")
				f.ledger.Insert(t, 1)
				f.ledger.Sync(t, f.stream)
				stopCleanly(t, first)
			}
			f.ledger.Insert(t, 1)
			wrong := c.wrong(t, f)
			f.Start(t, "wrong", wrong).AwaitStatus(t, "say why it cannot lead", func(s api.Status) bool {
				return s.Leader == "wrong" && strings.Contains(s.Error, c.phrase)
			})
			expectProbeToFail(t, mergedSettings(f.Settings, wrong), c.phrase)
			f.Start(t, "right").Await(t, api.Streaming)
			f.ledger.Insert(t, 1)
			f.ledger.Audit(t, f.stream)
		})
	}
}

func TestTheProbeNeedsTheManualsPermissionsAndASpoolDir(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "probe").steady()
	f.Settings["nats.url"] = rig.NATS(t, rig.NATSUsers(t, f.Name, "")).URL()
	cfg := loadSettings(t, mergedSettings(f.Settings, natsUser("binlogd")(t, f), rig.Settings{"spool_dir": t.TempDir()}))
	must(t, pipeline.Probe(t.Context(), cfg, nil))
	must(t, os.Remove(cfg.SpoolDir))
	if err := pipeline.Probe(t.Context(), cfg, nil); !strings.Contains(fmt.Sprint(err), "set spool_dir") {
		t.Errorf("without the directory, the probe says %v", err)
	}
}

// expectProbeToFail checks that a standby with the leader's fault finds it. Otherwise the two would take turns.
func expectProbeToFail(t *testing.T, s rig.Settings, phrase string) {
	t.Helper()
	if err := pipeline.Probe(t.Context(), loadSettings(t, s), nil); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("the probe says %v, want %q", err, phrase)
	}
}

func loadSettings(t *testing.T, s rig.Settings) config.Config {
	t.Helper()
	cfg, err := config.Load(config.Input{Parts: config.AllParts, Flags: pflag.NewFlagSet("", pflag.ContinueOnError), Environ: s.Environ()})
	must(t, err)
	return cfg
}

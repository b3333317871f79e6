package rig

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// peerUser has every privilege, since Debezium wants more than binlogd.
const peerUser = "peer"

func (s *MySQLServer) createPeerUser(t T) {
	t.Helper()
	s.Unlogged(t, fmt.Sprintf("CREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s'", peerUser, Password), "GRANT ALL ON *.* TO "+peerUser)
}

// buildPeer runs a command in a directory of peers/, and returns that directory.
func buildPeer(t T, name string, command ...string) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, "find the checkout", err)
	dir := filepath.Join(root, "peers", name)
	_, err = provide("peer-"+name, func(string) error {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = dir
		_, err := output(cmd)
		return err
	})
	must(t, "build peers/"+name, err)
	return dir
}

// Canal prepares the plain Go pipeline to publish the tables that match a
// regular expression, after a GTID set, under binlog.<env>. Launch starts it.
func Canal(t T, source *MySQLServer, from, tables, natsURL, env string) *Process {
	t.Helper()
	source.createPeerUser(t)
	dir := buildPeer(t, "canal", "go", "build", "-buildvcs=false", "-o", "target/canal", ".")
	return newProcess(t, "canal "+env, TempDir(t), filepath.Join(dir, "target", "canal"), "-mysql", source.Addr, "-user", peerUser,
		"-password", Password, "-from", from, "-tables", tables, "-nats", natsURL, "-prefix", "binlog."+env)
}

// DebeziumJVM runs Debezium's embedded engine. It needs java and mvn on PATH.
type DebeziumJVM struct {
	*Process
	dir     string
	engines int
}

// Debezium builds the peer and starts a JVM with no engine yet.
func Debezium(t T, jvmFlags ...string) *DebeziumJVM {
	t.Helper()
	dir := buildPeer(t, "debezium", "mvn", "--batch-mode", "--quiet", "compile", "dependency:copy-dependencies")
	target := filepath.Join(dir, "target")
	d := &DebeziumJVM{dir: TempDir(t)}
	classPath := filepath.Join(target, "classes") + ":" + filepath.Join(target, "dependency", "*")
	d.Process = newProcess(t, "Debezium", d.dir, "java", append(jvmFlags,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Duser.timezone=UTC", "-cp", classPath, "binlogd.peer.Peer", d.dir)...)
	d.Launch(t)
	return d
}

// StartEngine publishes a source's changes as JSON without schemas, on
// binlog.<env>.<db>.<table>.change, to a stream that must exist. It reads from a
// place, under the tables' present definitions, or if that is nil takes a snapshot first.
func (d *DebeziumJVM) StartEngine(t T, source *MySQLServer, from *Place, natsURL, env string, extra Settings) {
	t.Helper()
	source.createPeerUser(t)
	d.engines++
	settings := Settings{
		"name": env, "topic.prefix": "binlog." + env, "peer.nats": natsURL,
		"connector.class":   "io.debezium.connector.mysql.MySqlConnector",
		"database.hostname": "127.0.0.1", "database.port": port(source.Addr), "database.user": peerUser, "database.password": Password,
		"database.ssl.mode": "disabled", "database.allowPublicKeyRetrieval": "true", // as binlogd connects
		"database.server.id":      fmt.Sprint(100_000 + d.engines),
		"offset.storage":          "binlogd.peer.GivenOffset",
		"schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
		"schema.history.internal.store.only.captured.tables.ddl": "true",
		"include.schema.changes":                                 "false",
		"tombstones.on.delete":                                   "false",
		"converter.schemas.enable":                               "false",
		"decimal.handling.mode":                                  "string",
	}
	if from != nil {
		offset, err := json.Marshal(from)
		must(t, "write Debezium's offset", err)
		settings["peer.offset"] = string(offset)
		settings["snapshot.mode"] = "recovery"
	}
	maps.Copy(settings, extra)
	var text strings.Builder
	for key, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", key, strings.ReplaceAll(value, `\`, `\\`))
	}
	draft := filepath.Join(d.dir, "draft")
	must(t, "write Debezium's settings", os.WriteFile(draft, []byte(text.String()), 0o600))
	must(t, "start Debezium's engine", os.Rename(draft, d.settingsFile()))
}

func (d *DebeziumJVM) settingsFile() string {
	return filepath.Join(d.dir, fmt.Sprint(d.engines, ".properties"))
}

// StopEngine returns once the engine has stopped.
func (d *DebeziumJVM) StopEngine(t T) {
	t.Helper()
	must(t, "stop Debezium's engine", os.Remove(d.settingsFile()))
	d.await(t, "stop its engine", func() error {
		if done := fmt.Sprintf("engine %d has stopped", d.engines); !strings.Contains(d.Log(t), done) {
			return fmt.Errorf("it has not printed %q", done)
		}
		return nil
	})
}

package test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// An invocation is one use of the binary from a shell.
type invocation struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr string // paths
}

// invoke starts the binary with the given settings, on top of patient ones, as its variables.
func invoke(t *testing.T, settings rig.Settings, args ...string) *invocation {
	t.Helper()
	return invokeBinary(t, rig.Binary(t), settings, args...)
}

func invokeBinary(t *testing.T, binary string, settings rig.Settings, args ...string) *invocation {
	t.Helper()
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
	in := &invocation{t: t, cmd: exec.CommandContext(ctx, binary, args...)}
	create := func(name string) *os.File {
		f, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	stdout, stderr := create("stdout"), create("stderr")
	defer stdout.Close()
	defer stderr.Close()
	in.stdout, in.stderr = stdout.Name(), stderr.Name()
	in.cmd.Dir, in.cmd.Env, in.cmd.Stdout, in.cmd.Stderr = dir, mergedSettings(patient(), settings).Environ(), stdout, stderr
	if err := in.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = in.cmd.Wait() // most have been awaited already
	})
	return in
}

func (in *invocation) read(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		in.t.Fatal(err)
	}
	return string(text)
}

// await waits for output that matches pattern, and returns the pattern's last group.
func (in *invocation) await(path, pattern string) string {
	in.t.Helper()
	var match []string
	rig.Eventually(in.t, "output that matches "+pattern, func() error {
		match = regexp.MustCompile(pattern).FindStringSubmatch(in.read(path))
		if match == nil {
			return fmt.Errorf("so far:\n%s%s", in.read(in.stdout), in.read(in.stderr))
		}
		return nil
	})
	return match[len(match)-1]
}

// exit waits for the end, requires the exit code and a phrase on standard
// error, and returns standard output.
func (in *invocation) exit(code int, phrase string) string {
	in.t.Helper()
	_ = in.cmd.Wait() // the outcome is in ProcessState
	stdout, stderr := in.read(in.stdout), in.read(in.stderr)
	if got := in.cmd.ProcessState.ExitCode(); got != code || !strings.Contains(stderr, phrase) {
		in.t.Fatalf("%q exited with %d, want %d and %q:\n%s", in.cmd.Args[1:], got, code, phrase, stderr)
	}
	if strings.Contains(stdout+stderr, rig.Password) {
		in.t.Errorf("%q printed the password:\n%s%s", in.cmd.Args[1:], stdout, stderr)
	}
	return stdout
}

// interrupt sends a signal and requires a clean exit.
func (in *invocation) interrupt(signal os.Signal) string {
	in.t.Helper()
	if err := in.cmd.Process.Signal(signal); err != nil {
		in.t.Fatal(err)
	}
	return in.exit(0, "")
}

func (in *invocation) status() (status api.Status) {
	in.t.Helper()
	if err := json.Unmarshal([]byte(in.exit(0, "")), &status); err != nil {
		in.t.Fatal(err)
	}
	return status
}

func TestCommandsExplainWrongUse(t *testing.T) {
	closed := rig.Addr(t)
	source := rig.SourceURL(closed)
	file := filepath.Join(t.TempDir(), "binlogd.yaml")
	if err := os.WriteFile(file, []byte("env: prod\nsource:\n  pasword: "+rig.Password), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args   string
		code   int
		phrase string
	}{
		{"stauts", 2, "did you mean status?"},
		{source, 2, "unknown command"},
		{"run", 2, "env is not set"},
		{"run --config " + file, 2, "line 3: unknown key source.pasword; did you mean source.password?"},
		{"run --config absent\x1b.yaml", 2, `absent\u001b.yaml: no such file`},
		{"run -p" + rig.Password, 2, "unknown flag -p;"},
		{"run --source:" + source, 2, "unknown flag --source;"},
		{"run --etcd.lease_ttl 1s", 2, "--etcd-lease-ttl: etcd.lease_ttl must be"},
		{"dev " + source, 2, "usage: binlogd dev --source URL"},
		{"dev --source-url " + source + "/shop", 2, "tables.include"},
		{"dev --etcd-port 70000", 2, "--etcd-port takes"},
		{"status", 2, "--admin"},
		{"disconnect --admin " + closed + " --for 30", 2, "--for must be"},
		{"disconnect --admin " + closed + " --for=", 2, "--for must be"},
		{"tail --env e --nats-url " + closed + " shop", 2, "shop.*"},
		{"status --admin " + closed, 1, "no answer from http://" + closed},
		{"tail --env e --nats-url u:" + rig.Password + "@" + closed, 1, "connect to NATS at " + closed},
	} {
		in := invoke(t, nil, strings.Fields(c.args)...)
		if out := in.exit(c.code, c.phrase); out != "" || strings.Count(in.read(in.stderr), "\n") != 1 {
			t.Errorf("%s printed more than one error:\n%s%s", c.args, out, in.read(in.stderr))
		}
	}

	var version struct{ Version string }
	if err := json.Unmarshal([]byte(invoke(t, nil, "version", "--json").exit(0, "")), &version); err != nil || version.Version == "" {
		t.Errorf("the version is %q, %v", version.Version, err)
	}
}

func TestTailFollowsAStreamThroughItsLife(t *testing.T) {
	broker := rig.NATS(t)
	ctx, js := t.Context(), broker.JetStream(t)
	tail := func(args ...string) *invocation {
		return invoke(t, rig.Settings{"env": "e", "nats.url": broker.URL()}, append([]string{"tail", "--json"}, args...)...)
	}
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	create := func() {
		check(js.CreateStream(ctx, jetstream.StreamConfig{
			Name: event.StreamName("e"), Subjects: []string{event.Subjects("e"), "binlogd.e.position"},
		}))
		check(js.Publish(ctx, "binlogd.e.position", []byte("{}")))
	}
	publish := func(table, body string) string {
		check(js.Publish(ctx, event.Subject("e", "shop", table, event.Insert), []byte(body)))
		return body + "\n"
	}
	expect := func(name, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s printed\n%swant\n%s", name, got, want)
		}
	}

	early := tail()
	early.await(early.stderr, "waiting for")
	create()
	first := publish("orders", `{"id":"1","after":{"n":18446744073709551615}}`)

	late := tail("--count", "1")
	late.await(late.stderr, "following")
	const whole = `{"id":"2","after":{"text":"large"}}`
	bucket, err := js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: "big"})
	check(bucket, err)
	check(bucket.PutString(ctx, "2", whole))
	publish("line.items", `{"id":"2","object":{"bucket":"big","name":"2"}}`)
	second := whole + "\n"
	third := publish("orders", `{"id":"3","object":{"bucket":"big","name":"expired"}}`)
	expect("a tail of new events", late.exit(0, ""), second)
	expect("a tail of one table", tail("--all", "--count", "1", "*.`line.items`").exit(0, ""), second)
	expect("a tail of all", tail("--all", "--count", "3").exit(0, "cannot read the rows of event 3"), first+second+third)

	early.await(early.stdout, `"id":"3"`)
	broker.Kill(t)
	broker.Start(t)
	js = broker.JetStream(t)
	fourth := publish("orders", `{"id":"4"}`)
	early.await(early.stdout, `"id":"4"`)

	check(nil, js.DeleteStream(ctx, event.StreamName("e")))
	create()
	fifth := publish("orders", `{"id":"5"}`)
	early.await(early.stdout, `"id":"5"`)
	expect("the first tail", early.interrupt(syscall.SIGINT), first+second+third+fourth+fifth)
}

// The commands that dev prints are the ones run here, as a new user would.
func TestDevAndTheCommandsAroundIt(t *testing.T) {
	db, name := shared.mysql, uniqueName("dev")
	orders := name + ".orders"
	db.Exec(t, "CREATE DATABASE "+name, "CREATE TABLE "+orders+" (id INT PRIMARY KEY, status TEXT)")
	token := rig.Settings{"admin.token": "s3cret", "tables.include": orders}
	devArgs := []string{"dev", "--source", db.URL(), "--data-dir", t.TempDir(), "--node", "first",
		"--etcd-port", "0", "--nats-port", "0", "--admin-listen", "127.0.0.1:0"}
	dev := invoke(t, token, devArgs...)
	advice := func(command string, more ...string) []string {
		line := dev.await(dev.stdout, `binlogd (`+command+` .*)\n`)
		return append(strings.Fields(strings.Replace(line, "--source URL", "--source "+db.URL(), 1)), more...)
	}
	awaitStatus := func(what string, ok func(api.Status) bool) {
		t.Helper()
		rig.Eventually(t, what, func() error {
			if s := invoke(t, token, advice("status", "--json")...).status(); !ok(s) {
				return fmt.Errorf("the status is %+v", s)
			}
			return nil
		})
	}
	awaitStatus("dev to stream", func(s api.Status) bool { return s.Env == "dev" && s.State == api.Streaming })
	if s := invoke(t, token, advice("status", "--json")...).status(); slices.Contains(s.Warnings, api.NoStandby) {
		t.Errorf("dev is meant to run alone, but warns: %q", s.Warnings)
	}
	invoke(t, nil, devArgs...).exit(1, "another binlogd dev is using")
	invoke(t, nil, advice("status")...).exit(1, "token is missing")
	invoke(t, token, advice("status", "--env", "prod")...).exit(1, "serves the environment dev, not prod")
	invoke(t, token, advice("run", "--admin-listen", dev.await(dev.stdout, `admin +(\S+)`))...).exit(2, "admin.listen")

	tail := invoke(t, nil, advice("tail", "--count", "1")...)
	tail.await(tail.stderr, "following")
	db.Exec(t, "INSERT INTO "+orders+" VALUES (1, 'new')")
	if out := tail.exit(0, ""); !regexp.MustCompile(`insert   ` + orders + `  #\d+  {"id":1,"status":"new"}\n$`).MatchString(out) {
		t.Errorf("tail printed %q", out)
	}

	second := invoke(t, token, advice("run")...)
	awaitStatus("a standby", func(s api.Status) bool {
		return len(s.Members) == 2 && s.Members[0].State != api.Starting && s.Members[1].State != api.Starting
	})
	viaEtcd := rig.Settings{"admin.token": "s3cret", "env": "dev", "etcd.endpoints": dev.await(dev.stdout, `etcd +(\S+)`)}
	invoke(t, viaEtcd, "status", "--env", "other").exit(1, "no replica of other")
	if s := invoke(t, viaEtcd, "switchover", "--to", "second", "--json").status(); s.Leader != "second" {
		t.Errorf("after the switchover the status is %+v", s)
	}
	out := invoke(t, viaEtcd, "disconnect", "--reason", "upgrade\x1b[2J", "--for", "1h").exit(0, "")
	if !regexp.MustCompile(`state +disconnected(?s:.*)until 2\d+-(?s:.*)reason +upgrade\\u001b\[2J\n`).MatchString(out) {
		t.Errorf("disconnect printed\n%s", out)
	}
	db.Exec(t, "UPDATE "+orders+" SET status = 'paid'")
	second.interrupt(syscall.SIGTERM)
	dev.interrupt(syscall.SIGINT)

	dev = invoke(t, token, devArgs...)
	awaitStatus("the disconnect to outlast a restart", func(s api.Status) bool { return s.State == api.Disconnected })
	invoke(t, token, "connect", "--admin", dev.await(dev.stdout, `admin +(\S+)`)).exit(0, "")
	out = invoke(t, nil, advice("tail", "--all", "--count", "2", orders)...).exit(0, "")
	if !strings.HasSuffix(out, `{"id":1}  status: "new" -> "paid"`+"\n") {
		t.Errorf("after the restart tail printed\n%s", out)
	}
	dev.interrupt(syscall.SIGTERM)
}

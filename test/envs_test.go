package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

type listedEnv struct {
	Env, Leader, Position string
	State                 api.State
	Members               []api.Member
	ServerID              uint32 `json:"server_id"`
}

func listEnvs(t *testing.T, settings rig.Settings) (list []listedEnv) {
	t.Helper()
	must(t, json.Unmarshal([]byte(invoke(t, settings, "envs", "--json").exit(0, "")), &list))
	return list
}

func TestEnvsAndRetire(t *testing.T) {
	t.Parallel()
	old := shared.newFixture(t, "retired").steady()
	kept := old.sibling(t, "kept").steady()
	kept.Settings["env"] = old.Name + "-b" // a name that begins with the other
	etcd := rig.Settings{"etcd.endpoints": old.Settings["etcd.endpoints"], "etcd.prefix": old.Settings["etcd.prefix"]}
	if list := listEnvs(t, etcd); list == nil || len(list) > 0 {
		t.Errorf("an empty etcd lists %#v", list)
	}
	invoke(t, etcd, "retire", old.Name, "--yes").exit(1, "no environment of that name")
	invoke(t, etcd, "retire").exit(2, "an argument is missing")

	a, b := old.Start(t, "a"), kept.Start(t, "b")
	id, keptID := awaitServerID(t, a), awaitServerID(t, b)
	invoke(t, etcd, "retire", old.Name, "--yes").exit(1, "live members (a)")
	stopCleanly(t, a)
	rig.Eventually(t, "envs to list both", func() error {
		return matchText(invoke(t, etcd, "envs").exit(0, ""),
			`^ENV .*\n`+old.Name+` +leaderless +- +0 +`+formatID(id)+` +2.*\n`+old.Name+`-b +streaming +b +1 `)
	})

	// Standard input is empty, which is no consent.
	invoke(t, etcd, "retire", old.Name).exit(1, "from etcd? [y/N] ")
	if list := listEnvs(t, etcd); len(list) != 2 || list[0].ServerID != id || list[0].Position == "" {
		t.Fatalf("after a refusal, envs lists %+v", list)
	}
	heir := old.sibling(t, "heir").Add(t, "c", rig.Settings{"source.server_id": formatID(id)})
	heir.Launch(t)
	if code := heir.Wait(t); code != 2 {
		t.Errorf("a replica with the server-id of %s exits with %d, want 2", old.Name, code)
	}

	retire := exec.CommandContext(t.Context(), rig.Binary(t), "retire", old.Name)
	retire.Env, retire.Stdin = etcd.Environ(), strings.NewReader("yes\n")
	if out, err := retire.Output(); err != nil || !strings.Contains(string(out), "nats stream rm BINLOG_"+old.Name+"\n") {
		t.Fatalf("retire printed %q: %v", out, err)
	}
	if list := listEnvs(t, etcd); len(list) != 1 || list[0].Leader != "b" || list[0].ServerID != keptID || len(list[0].Members) != 1 {
		t.Errorf("after retire, envs lists %+v", list)
	}
	old.handle(t) // the stream stays

	// The source lists a reader until it next writes to it.
	rig.Eventually(t, "the source to forget the reader", func() error {
		old.ledger.Insert(t, 1)
		if registered(t, old.mysql, id) {
			return errors.New("it is still listed")
		}
		return nil
	})
	heir.Start(t)
	if got := awaitServerID(t, heir); got != id {
		t.Errorf("the heir has server-id %d, want %d", got, id)
	}
}

func matchText(text, pattern string) error {
	if !regexp.MustCompile(pattern).MatchString(text) {
		return fmt.Errorf("%q does not match %q", text, pattern)
	}
	return nil
}

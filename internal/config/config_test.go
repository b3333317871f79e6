package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := ReadText(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// load takes flags (--a=b) and variables (A=b) mixed.
func load(t *testing.T, parts Part, yaml string, words ...string) (Config, error) {
	t.Helper()
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	AddFlags(flags, parts)
	if err := flags.Parse(append(words, "--config", write(t, yaml))); err != nil {
		t.Fatal(err)
	}
	return Load(Input{Parts: parts, Flags: flags, Environ: flags.Args()})
}

const minimal = "env: prod\nsource.url: mysql://u@db\netcd.endpoints: e\nnats.url: n\n"

func must(t *testing.T, yaml string, words ...string) Config {
	t.Helper()
	c, err := load(t, AllParts, yaml, words...)
	if err != nil {
		t.Fatalf("%q: %v", words, err)
	}
	return c
}

func showEtcd(c Config) string {
	e := c.Etcd
	return fmt.Sprintf("{%v %s %v %v %v}", e.Endpoints, e.Prefix, e.LeaseTTL, e.Timeout, e.FastTakeover)
}

func TestDefaults(t *testing.T) {
	c := must(t, minimal)
	got := fmt.Sprintln(c.Source.Hosts, c.Source.Start, c.Source.Timeout, c.Tables, showEtcd(c),
		c.NATS.Hosts(), c.NATS.Timeout, c.NATS.Format, c.NATS.Stream, c.Admin.Listen, c.Log)
	want := "[db:3306] latest 5s *.* {[http://e:2379] /binlogd 5s 1.25s true} n:4222 3s binlogd {72h0m0s 0 0} 127.0.0.1:8470 {INFO text}\n"
	if host, _ := os.Hostname(); got != want || c.Node != host {
		t.Errorf("node %s and\n%swant\n%s", c.Node, got, want)
	}
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	c := must(t, minimal+"node: file\netcd: {prefix: file}\nsource: {password: file}\ntables: {include: [file.*]}",
		"BINLOGD_ENV=", "BINLOGD_NODE=variable", "BINLOGD_ETCD_PREFIX=variable", "--node=flag",
		"BINLOGD_SOURCE_PASSWORD_FILE="+write(t, "twin"), "--tables-include=a.*", "--tables-include=b.*", "--etcd-fast-takeover=false")
	got := fmt.Sprintln(c.Env, c.Node, c.Etcd.Prefix, string(c.Source.Password), c.Tables, c.Etcd.FastTakeover)
	if want := "prod flag /variable twin a.*, b.* false\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestABlankFlagOrVariableHidesNothing(t *testing.T) {
	file := minimal + "node: a\nadmin.token: secret\nsource.password: p\nnats.domain: hub\nlog.level: debug\n" +
		"tables: {include: [a.*], exclude: [a.b]}\nshape: {mask_columns: [a.*.card], omit_columns: [a.*.pin], mask_text: x}"
	want := must(t, file)
	for _, k := range settable() {
		blanks := []string{"", "\n"}
		if k.is(list) {
			blanks = append(blanks, " , ")
		} else if !k.is(secret) {
			blanks = append(blanks, " ")
		}
		for _, blank := range blanks {
			words := []string{variable(k.name) + "=" + blank}
			if flag := "--" + FlagName(k.name) + "=" + blank; !k.is(toggle) {
				words = append(words, flag, flag)
			}
			if got := must(t, file, words...); !reflect.DeepEqual(got, want) {
				t.Errorf("%q changed the settings to %+v", words, got)
			}
		}
	}
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	source := func(c Config) string {
		return fmt.Sprint(c.Source.User, " ", string(c.Source.Password), " ", c.Source.Hosts)
	}
	nats := func(c Config) string { return string(c.NATS.URL) }
	etcd := showEtcd
	stream := func(c Config) string { return fmt.Sprint(c.NATS.Stream) }
	admin := func(c Config) string { return c.Admin.Listen + " " + c.Admin.Advertise + string(c.Admin.Token) }
	for _, c := range []struct {
		setting string
		show    func(Config) string
		want    string
	}{
		{"SOURCE_URL=mysql://u:p@$#/?:,%ss@DB:3307/", source, "u p@$#/?:,%ss [db:3307]"},
		{"SOURCE_URL=mysql://u%40x:p%40ss+@a, b:1,", source, "u@x p@ss+ [a:3306 b:1]"},
		{"SOURCE_URL=mysql://u:100%debt@db", source, "u 100%debt [db:3306]"},
		{"SOURCE_URL=mysql://u:pass%123@db", source, "u pass%123 [db:3306]"},
		{"SOURCE_URL=mysql://u:p%C3%A9%20%25@db", source, "u pé % [db:3306]"},
		{"SOURCE_URL= u:p@[::1],[fe80::1%25eth0]:7\n", source, "u p [[::1]:3306 [fe80::1%eth0]:7]"},
		{"SOURCE_PASSWORD= p%40 \n", source, "u  p%40  [db:3306]"},
		{"SOURCE_PASSWORD_FILE=" + write(t, "p@$#%40\n"), source, "u p@$#%40 [db:3306]"},
		{"SOURCE_PASSWORD_FILE=" + write(t, "\ufeffpass\r\n"), source, "u pass [db:3306]"},
		{"SOURCE_PASSWORD_FILE=" + write(t, "\xff\xfep\x00w\x00\r\x00\n\x00"), source, "u pw [db:3306]"},
		{"NATS_URL=a, b:1", nats, "nats://a:4222,nats://b:1"},
		{"NATS_URL=nats://u:p@#%@a , tls://token@[::1]", nats, "nats://u:p%40%23%25@a:4222,tls://token@[::1]:4222"},
		{"NATS_URL=nats://u:100%debt@a", nats, "nats://u:100%25debt@a:4222"},
		{"NATS_URL=nats://u:a%2Cb@a,b", nats, "nats://u:a%2Cb@a:4222,nats://u:a%2Cb@b:4222"},
		{"ETCD_ENDPOINTS=a:1 , HTTP://b/,[::1]", etcd, "{[http://a:1 http://b:2379 http://[::1]:2379] /binlogd 5s 1.25s true}"},
		{"ETCD_LEASE_TTL=8", etcd, "{[http://e:2379] /binlogd 8s 2s true}"},
		{"SOURCE_TIMEOUT=5", func(c Config) string { return c.Source.Timeout.String() }, "5s"},
		{"ETCD_TIMEOUT=1625 ms", etcd, "{[http://e:2379] /binlogd 5s 1.625s true}"},
		{"ETCD_PREFIX=a/b/", etcd, "{[http://e:2379] /a/b 5s 1.25s true}"},
		{"ETCD_FAST_TAKEOVER=No", etcd, "{[http://e:2379] /binlogd 5s 1.25s false}"},
		{"NATS_STREAM_MAX_AGE=7d12h", stream, "{180h0m0s 0 0}"},
		{"NATS_STREAM_MAX_AGE=none", stream, "{0s 0 0}"},
		{"NATS_STREAM_MAX_BYTES=1.5 GiB", stream, "{72h0m0s 1610612736 0}"},
		{"ADMIN_LISTEN=9000", admin, "127.0.0.1:9000 "},
		{"ADMIN_LISTEN=:0", admin, ":0 "},
		{"ADMIN_ADVERTISE=a", admin, "127.0.0.1:8470 http://a:8470"},
		{"ADMIN_ADVERTISE=[10.0.0.7]:8470", admin, "127.0.0.1:8470 http://10.0.0.7:8470"}, // as the Kubernetes manifest has it
		{"ADMIN_ADVERTISE=[fd00::7]:8470", admin, "127.0.0.1:8470 http://[fd00::7]:8470"},
		{"ADMIN_ADVERTISE=https://a/cdc/", admin, "127.0.0.1:8470 https://a/cdc"},
		{"ADMIN_TOKEN_FILE=" + write(t, "token \n"), admin, "127.0.0.1:8470 token"},
		{"TABLES_EXCLUDE=a.`x,y` , b.*,", func(c Config) string { return c.Tables.String() }, "*.* except a.`x,y`, b.*"},
		{"SOURCE_START=3E11FA47-71CA-11E1-9E33-C80AA9429562:1-23",
			func(c Config) string { return c.Source.Start }, "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-23"},
	} {
		if got := c.show(must(t, minimal, "BINLOGD_"+c.setting)); got != c.want {
			t.Errorf("%q gave %q, want %q", c.setting, got, c.want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	example := read(t, "../../configs/binlogd.yaml")
	want := must(t, example)
	for name, text := range map[string]string{
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"),
		"markers":      "---\n" + example + "---\n",
	} {
		if got := must(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
	for _, password := range []string{"007", "1e3", "no", "a#b$c", "p@ss%40"} {
		if got := must(t, minimal+"source.password: "+password).Source.Password; string(got) != password {
			t.Errorf("the password %s became %s", password, string(got))
		}
	}
}

func TestKubernetesOverlaysAreValidSettings(t *testing.T) {
	for _, env := range []string{"prod", "staging"} {
		if c := must(t, read(t, "../../docker/kubernetes/overlays/"+env+"/binlogd.yaml")); c.Env != env {
			t.Errorf("the overlay %s is for %s", env, c.Env)
		}
	}
}

func TestErrorsNameTheCauseAndNoPassword(t *testing.T) {
	for _, c := range []struct{ yaml, variable, want string }{
		{"etcd:\n  lease_tll: 5s", "", "line 6: unknown key etcd.lease_tll; did you mean etcd.lease_ttl?"},
		{"tabels:\n  include: a.b", "", "did you mean tables?"},
		{"max_age: 1h", "", "did you mean nats.stream.max_age?"},
		{"colour: red", "", "line 5: unknown key colour; binlogd run --help"},
		{"env: again", "", "line 5: env is already set on line 1"},
		{"---\nnode: a", "", "second YAML document"},
		{"log:\n\tlevel: info", "", "line 6: YAML does not allow a tab"},
		{"log:\r\n  level: info\r\n\tformat: json\r\n\tx: y", "", "line 7: YAML does not allow a tab"},
		{"log:\n  level: info\n  \tformat: json", "", "line 7: YAML does not allow a tab"},
		{"tables.include: [a.b,\n\tc.d]\nlog:\n\tlevel: info", "", "line 8: YAML does not allow a tab"},
		{"tables.include:\n-\ta.b", "", "line 6: YAML does not allow a tab"},
		{"tables.include: [a.b,\n\tc.d]\nnode: @a", "", "single quotes"},
		{"```yaml\nnode: a\n```", "", "line 5: this is a Markdown fence"},
		{"node:\u00a0a\nlog:\n  level: info", "", "line 5: this has a no-break space"},
		{"", "NATS_DOMAIN=$JS.hub.API", "without spaces, dots"},
		{"log:\n  level:\u00a0info", "", "a colon and a plain space"},
		{"node: caf\xe9 a", "", "save the file as UTF-8"},
		{"node: [a]", "", "node takes a plain value"},
		{"tables.include:\n- *.orders", "", "single quotes"},
		{"source: mysql://u:hunter2@db", "", "expected keys such as source.url"},
		{"source: {password:hunter2}", "", "colon and a space"},
		{"source.password: *hunter2", "", "single quotes"},
		{"source.password: !hunter2", "", "single quotes"},
		{"source.password: &hunter2", "", "single quotes"},
		{"source.password: #hunter2", "", "single quotes"},
		{"source.password: @hunter2", "", "single quotes"},
		{"source.password: ${hunter2}", "", "set the variable BINLOGD_SOURCE_PASSWORD"},
		{"source: {password: hunter2, password_file: x}", "", "both set"},
		{"source.password_file: hunter2", "", "no such file"},
		{strings.Repeat("#", 1<<20), "", "larger than 1 MiB"},
		{"", "ADMIN_TOKEN_FILE=" + write(t, "\n"), "is empty"},
		{"", "ENV=a.b", "BINLOGD_ENV: env must be"},
		{"", "SOURCE_URL=mysql://u:hunter2", "needs a user and a host"},
		{"", "SOURCE_URL=mysql://u:hunter2@db/shop", "tables.include"},
		{"", "SOURCE_URL=u:hunter2@tcp(db:3306)/", "write it as mysql://"},
		{"", "SOURCE_URL=postgres://u:hunter2@db", "must start with mysql://"},
		{"", "SOURCE_URL=mysql://u:hunter2@::1", "brackets"},
		{"", "SOURCE_URL=mysql://u:hunter2@db:99999", "port"},
		{"", "SOURCE_URL=mysql://u:hunter2@a,mysql://u:hunter2@b", "list the hosts in one"},
		{"", `SOURCE_URL="mysql://u:hunter2@db"`, "remove the quotes"},
		{"", "NATS_URL=u:hunter2@a,u:hunter2@b", "%2C"},
		{"", "ETCD_ENDPOINTS=u:hunter2@e", "cannot hold a user"},
		{"", "ETCD_ENDPOINTS=https://a,b", "mixes"},
		{"", "TABLES_INCLUDE=mysql://u:hunter2@db", "looks like an address"},
		{"", "TABLES_INCLUDE=shop", "shop.*"},
		{"", "SOURCE_SERVER_ID=4294967296", "1 to 4294967295"},
		{"", "SNAPSHOT_RATE=-1", "rows a second"},
		{"", "SOURCE_START=binlog.000001", "GTID set"},
		{"", "SOURCE_TIMEOUT=5000", "counts seconds"},
		{"", "NATS_FORMAT=avro", "must be binlogd or debezium"},
		{"", "NATS_STREAM_MAX_AGE=72", "with a unit"},
		{"", "NATS_STREAM_MAX_BYTES=1,5GB", "without commas"},
		{"", "ETCD_LEASE_TTL=1s", "from 2s"},
		{"", "ETCD_LEASE_TTL=2.5s", "whole number"},
		{"", "ETCD_TIMEOUT=1626ms", "1.25s (renewal interval) + 2 x 1.626s (a renewal and its retry) + 500ms (margin) = 5.002s, " +
			"more than 5s; lower etcd.timeout to 1.625s"},
		{"", "SPOOL_DIR=" + write(t, ""), "directory"},
	} {
		_, err := load(t, AllParts, minimal+c.yaml, "BINLOGD_"+c.variable)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q gave %v, want %q", c.yaml+c.variable, err, c.want)
		}
	}
}

func TestACommandReadsOnlyItsParts(t *testing.T) {
	const yaml = "env: prod\nnats.url: n\nsource.password_file: /missing"
	if c, err := load(t, PartEnv|PartNATS, yaml); err != nil || c.NATS.Hosts() != "n:4222" {
		t.Errorf("got %s, %v", c.NATS.Hosts(), err)
	}
	if _, err := load(t, PartEtcd, yaml); err == nil || !strings.Contains(err.Error(), "as BINLOGD_ETCD_ENDPOINTS or as --etcd-endpoints") {
		t.Errorf("a missing key gave %v", err)
	}
}

func TestOnlyMisspeltVariablesGetAWarning(t *testing.T) {
	c := must(t, minimal, "BINLOGD_PORT=tcp://10.0.0.1:8470", "BINLOGD_SERVICE_HOST=10.0.0.1", "BINLOGD_SERVICE_PORT_HTTP=1",
		"BINLOGD_ADMIN_PORT_8470_TCP_ADDR=10.0.0.1", "HOME=/", "BINLOGD_TABLES_EXCLUDES=a.b")
	want := []string{"BINLOGD_TABLES_EXCLUDES is not a setting and is ignored; did you mean BINLOGD_TABLES_EXCLUDE?"}
	if !slices.Equal(c.Warnings, want) {
		t.Errorf("got %q", c.Warnings)
	}
}

func TestFingerprintFollowsWhatShapesTheStream(t *testing.T) {
	of := func(flag string) string {
		return must(t, minimal, "--source=u:p@a,b", "BINLOGD_TABLES_INCLUDE=a.*,b.*", flag).Fingerprint()
	}
	base := of("--node=a")
	if !regexp.MustCompile(`^[0-9a-f]{8}$`).MatchString(base) {
		t.Errorf("the fingerprint is %q", base)
	}
	for flag, same := range map[string]bool{
		"--node=b": true, "--source=v:q@B:3306,a": true, "--tables-include=b.*,a.*": true,
		"--source=u:p@a": false, "--source-server-id=7": false, "--tables-exclude=a.t": false,
		"--nats-bigint-as-string": false,
	} {
		if got := of(flag) == base; got != same {
			t.Errorf("with %s, same is %v", flag, got)
		}
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	c := must(t, minimal, "--source=u:hunter2@db", "--nats-url=u:hunter2@n",
		"--admin-token=hunter2", "--etcd-user=u", "--etcd-password=hunter2")
	asJSON, err := json.Marshal([]Secret{c.Source.Password, c.NATS.URL, c.Admin.Token})
	if text := fmt.Sprintf("%+v %#v %s %s", c, c, asJSON, c.NATS.Hosts()); err != nil || strings.Contains(text, "hunter2") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	manual := read(t, "../../docs/reference/settings.md")
	for _, k := range new(draft).keys() {
		row := "\n| `" + regexp.MustCompile(`^\w+\.tls\.`).ReplaceAllString(k.name, "*.tls.") + "` |"
		if k.def != "" {
			row += " `" + k.def + "` |"
		}
		if !strings.Contains(manual, row) {
			t.Errorf("docs/reference/settings.md lacks the row %s", row)
		}
	}
}

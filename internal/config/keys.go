package config

import (
	"slices"
	"strings"
)

// Part is a group of keys. A command reads only the parts that it uses, so
// that it does not fail over a setting or a secret file that is not its concern.
type Part uint8

// The parts of the settings. A key may belong to several.
const (
	PartEnv     Part = 1 << iota // the environment's name
	PartEtcd                     // how to reach etcd
	PartNATS                     // how to reach NATS
	PartAdmin                    // how to call the admin API
	PartListen                   // where a replica serves the admin API
	PartHashKey                  // the key of hashed values
	PartReplica                  // all else that a replica needs

	AllParts = PartEnv | PartEtcd | PartNATS | PartAdmin | PartListen | PartHashKey | PartReplica
)

type trait uint8

const (
	required trait = 1 << iota
	secret         // has a _file twin
	list           // may be a YAML sequence or a repeated flag, which are joined by commas
	toggle         // its flag needs no value
)

// A key is one setting. Its variable, flag and _file twin follow from its name.
type key struct {
	name   string
	parts  Part
	traits trait
	def    string
	set    setter
	help   string // a word in backticks names the flag's value
}

// A setter parses text, which is never empty, into its place in a draft. Its
// error continues a sentence that starts with the key's name. A value under
// the wrong key may be a password, so errors describe values without quoting them.
type setter func(text string) error

// A draft is a Config that is being loaded. Its other fields hold values that finish combines once all keys are read.
type draft struct {
	Config
	password         Secret
	include, exclude []string

	sourceTLS, etcdTLS, natsTLS, adminTLS tlsDraft
}

// keys is the table of all settings, bound to the fields of d.
func (d *draft) keys() []key {
	return slices.Concat(d.mainKeys(), d.shapeKeys(), d.tlsKeys())
}

func (d *draft) tlsKeys() []key {
	return slices.Concat(
		d.sourceTLS.keys("source", PartReplica), d.etcdTLS.keys("etcd", PartEtcd),
		d.natsTLS.keys("nats", PartNATS), d.adminTLS.keys("admin", PartAdmin))
}

func (d *draft) mainKeys() []key {
	const replica = PartReplica
	return []key{
		{"env", PartEnv, required, "", into(&d.Env, parseEnv), "`name` of the environment"},
		{"node", replica, 0, "", into(&d.Node, parseNode), "`label` of this replica (default: the host name)"},
		{"spool_dir", replica, 0, "", into(&d.SpoolDir, parseDir),
			"`directory` for transactions too large for memory (default: the temporary one)"},

		{"source.url", replica, required | secret, "", d.Source.setURL, "`URL` of the database: mysql://user:password@host:3306"},
		{"source.password", replica, secret, "", into(&d.password, parsePassword), "`password` to use instead of the one in the URL"},
		{"source.server_id", replica, 0, "", into(&d.Source.ServerID, parseServerID), "replication server `id` (default: allotted)"},
		{"source.start", replica, 0, StartLatest, d.setStart, "`position` of the very first run: latest, earliest, snapshot or a GTID set"},
		{"source.timeout", replica, 0, "5s", into(&d.Source.Timeout, parseTimeout),
			"`duration` of silence after which the database counts as gone"},
		{"source.recheck", replica, 0, "30s", into(&d.Source.Recheck, parseTimeout),
			"`duration` between the logins that show whether an address leads to another server"},

		{"tables.include", replica, list, "", into(&d.include, parsePatterns),
			"db.table `patterns` to publish (default: all but the system schemas)"},
		{"tables.exclude", replica, list, "", into(&d.exclude, parsePatterns), "db.table `patterns` to leave out"},

		{"snapshot.rate", replica, 0, "none", into(&d.Snapshot.Rate, parseRate),
			"`rows` a second that a snapshot reads at most, unless it names its own rate"},

		{"etcd.endpoints", PartEtcd, required | list, "", d.setEndpoints, "`addresses` of etcd's servers"},
		{"etcd.user", PartEtcd, 0, "", into(&d.Etcd.User, parseUser), "`name` with which to log in to etcd"},
		{"etcd.password", PartEtcd, secret, "", into(&d.Etcd.Password, parsePassword), "`password` of etcd.user"},
		{"etcd.prefix", PartEtcd | replica, 0, "/binlogd", into(&d.Etcd.Prefix, parsePrefix), "`prefix` of binlogd's keys in etcd"},
		{"etcd.lease_ttl", replica, 0, "5s", into(&d.Etcd.LeaseTTL, parseLeaseTTL), "`duration` for which a silent leader keeps its place"},
		{"etcd.timeout", PartEtcd | replica, 0, "", into(&d.Etcd.Timeout, parseTimeout),
			"`duration` allowed for a request to etcd (default: a quarter of the lease)"},
		{"etcd.fast_takeover", replica, toggle, "true", into(&d.Etcd.FastTakeover, parseBool),
			"replace a dead leader without waiting for its lease to end"},

		{"nats.url", PartNATS, required | secret | list, "", d.setNATSURL, "`URLs` of NATS servers: nats://host:4222"},
		{"nats.user", PartNATS, 0, "", into(&d.NATS.User, parseUser), "`name` with which to log in to NATS"},
		{"nats.password", PartNATS, secret, "", into(&d.NATS.Password, parsePassword), "`password` of nats.user"},
		{"nats.token", PartNATS, secret, "", into(&d.NATS.Token, parseToken), "`token` with which to log in to NATS"},
		{"nats.nkey_file", PartNATS, 0, "", into(&d.NATS.NKeyFile, parsePath), "`file` that holds a NATS user's nkey seed"},
		{"nats.credentials_file", PartNATS, 0, "", into(&d.NATS.CredentialsFile, parsePath),
			"`file` that holds a NATS user's JWT and seed (.creds)"},
		{"nats.domain", PartNATS, 0, "", into(&d.NATS.Domain, parseDomain), "JetStream `domain` of the stream, for a leaf node"},
		{"nats.timeout", PartNATS | replica, 0, "3s", into(&d.NATS.Timeout, parseTimeout), "`duration` allowed for a request to NATS"},
		{"nats.format", replica, 0, FormatBinlogd, into(&d.NATS.Format, oneOf(FormatBinlogd, FormatDebezium)),
			"`format` of events: binlogd or debezium"},
		{"nats.mariadb_native_types", replica, toggle, "false", into(&d.NATS.MariaDBNativeTypes, parseBool),
			"write MariaDB's UUID, INET4 and INET6 as their text, and its JSON as the document"},
		{"nats.bigint_as_string", replica, toggle, "false", into(&d.NATS.BigintAsString, parseBool),
			"write BIGINT values as JSON strings, which JavaScript does not round"},
		{"nats.partitions", replica, 0, "none", into(&d.NATS.Partitions, parsePartitions),
			"`number` of partitions, by the hash of a row's key, that end each subject"},
		{"nats.stream.max_age", replica, 0, "72h", into(&d.NATS.Stream.MaxAge, parseMaxAge),
			"`duration` for which a new stream keeps events, or none"},
		{"nats.stream.max_bytes", replica, 0, "none", into(&d.NATS.Stream.MaxBytes, parseMaxBytes),
			"`size` limit of a new stream, such as 10GiB"},
		{"nats.stream.replicas", replica, 0, "", into(&d.NATS.Stream.Replicas, parseReplicas),
			"`number` of copies of a new stream (default: 3 on a cluster, else 1)"},

		{"admin.listen", PartListen | replica, 0, "127.0.0.1:8470", d.setListen, "`address` of the admin API, health checks and metrics"},
		{"admin.advertise", replica, 0, "", d.setAdvertise,
			"`URL` at which others reach the admin API (default: from the address and host name)"},
		{"admin.token", PartAdmin, secret, "", into(&d.Admin.Token, parseToken), "bearer `token` of the admin API"},
		{"admin.pprof", replica, toggle, "false", into(&d.Admin.Pprof, parseBool), "serve Go's profiles under /debug/pprof/"},

		{"log.level", replica, 0, "info", into(&d.Log.Level, parseLevel), "`level`: debug, info, warn or error"},
		{"log.format", replica, 0, "text", into(&d.Log.Format, oneOf("text", "json")), "`format`: text or json"},
	}
}

// into returns a setter that parses text into field.
func into[T any](field *T, parse func(string) (T, error)) setter {
	return func(text string) (err error) {
		*field, err = parse(text)
		return err
	}
}

func (k key) is(t trait) bool { return k.traits&t != 0 }

const fileSuffix = "_file"

// settable returns every key that a user may write, _file twins included.
func settable() []key {
	var all []key
	for _, k := range new(draft).keys() {
		all = append(all, k)
		if k.is(secret) {
			all = append(all, key{name: k.name + fileSuffix, parts: k.parts, help: "`file` that holds " + k.name})
		}
	}
	return all
}

const variablePrefix = "BINLOGD_"

func variable(name string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(name, ".", "_"))
}

// FlagName returns the flag for a key. As a flag normalizer it lets users
// write --etcd.lease_ttl for --etcd-lease-ttl.
func FlagName(name string) string {
	name = strings.NewReplacer(".", "-", "_", "-").Replace(name)
	if name == "source-url" {
		return "source"
	}
	return name
}

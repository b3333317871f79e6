// Package config reads and checks binlogd's settings.
//
// Each setting is one row of the table in keys.go, from which its flag, its variable and its
// key in the file all follow. A flag overrides a variable, and a variable overrides the file.
//
// Invariants:
//   - [Load] reads and checks only the parts that a command asks for, and reaches no server.
//   - No error quotes a value that may be a password, and a [Secret] does not show when it is printed.
package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/filter"
)

// Config is a checked set of settings, with defaults applied.
type Config struct {
	Env  string
	Node string
	// SpoolDir holds transactions too large for memory until they commit.
	// Empty means the system's temporary directory.
	SpoolDir string
	Source   Source
	Tables   filter.Filter
	Shape    Shape
	Snapshot Snapshot
	Etcd     Etcd
	NATS     NATS
	Admin    Admin
	Log      Log
	// Warnings name settings that are valid but unwise or ignored. The command shows them.
	Warnings []string
}

// Fingerprint digests the settings that shape the stream, so that replicas
// which disagree can be told apart. It gives no secret away.
func (c Config) Fingerprint() string {
	hosts := slices.Sorted(slices.Values(c.Source.Hosts))
	text := fmt.Appendf(nil, "%q %d %q %q %t %d %s",
		hosts, c.Source.ServerID, c.Tables, c.NATS.Format, c.NATS.BigintAsString, c.NATS.Partitions, c.Shape.Digest())
	if c.NATS.MariaDBNativeTypes { // without it, a replica must agree with one of a release that lacks the setting
		text = append(text, " native"...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:4])
}

// Selection digests the settings that choose what is published. Records store it, so it must not change between releases.
func (c Config) Selection() string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(c.Tables.String()+c.Shape.Digest()+c.NATS.Format)))
}

// Selects lists the settings that leave changes out of the stream, one pattern to a line.
func (c Config) Selects() string {
	include, exclude := c.Tables.Patterns()
	var lines []string
	for _, p := range include {
		lines = append(lines, "tables.include "+p)
	}
	for _, p := range exclude {
		lines = append(lines, "tables.exclude "+p)
	}
	for _, p := range c.Shape.OmitOps {
		lines = append(lines, "shape.omit_ops "+p.String())
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// Profile digests the settings on which a run's success can depend, but for secrets and what is particular to a host.
func (c Config) Profile() string {
	s, n := c.Source, c.NATS
	text := fmt.Appendf(nil, "%s %q %q %v %v %q %q %q %q %q %v %v %v", c.Fingerprint(), s.User, s.Start, s.Timeout, s.TLS,
		n.Hosts(), n.Domain, n.User, n.NKeyFile, n.CredentialsFile, n.Timeout, n.Stream, n.TLS)
	return fmt.Sprintf("%.4x", sha256.Sum256(text))
}

// ErrServerIDTaken means that another environment holds a server-id.
var ErrServerIDTaken = errors.New("choose another source.server_id, or leave it out to have one allotted")

// Source says which database to read.
type Source struct {
	Hosts    []string // host:port of each server of one replication group
	User     string
	Password Secret
	TLS      *TLS   // nil for a plain connection
	ServerID uint32 // zero to have one allotted
	Start    string // StartLatest, StartEarliest or a GTID set
	// Timeout is how long the server may stay silent before it counts as gone.
	Timeout time.Duration
	// Recheck is how often the leader logs in anew, to see where the addresses lead.
	Recheck time.Duration
}

// The named values of source.start.
const (
	StartLatest   = "latest"
	StartEarliest = "earliest"
)

// Snapshot holds the settings of snapshots.
type Snapshot struct {
	// AtStart makes an environment's first run take one of all selected tables.
	AtStart bool
	Rate    int // rows a second; zero for no limit
}

// Etcd says where and how the replicas elect a leader.
type Etcd struct {
	Endpoints []string
	TLS       *TLS   // nil for a plain connection
	User      string // empty for no login
	Password  Secret
	Prefix    string // starts with a slash and does not end with one
	LeaseTTL  time.Duration
	Timeout   time.Duration // of one request
	// FastTakeover lets a standby revoke the lease of a leader that is gone or frozen.
	FastTakeover bool
}

// NATS says where events go.
type NATS struct {
	URL     Secret // may hold credentials, and several servers separated by commas
	Domain  string // of JetStream; empty for the connected server's own
	Timeout time.Duration
	Format  string // FormatBinlogd or FormatDebezium
	// BigintAsString quotes the integers of columns that are too wide for a float64.
	BigintAsString bool
	// MariaDBNativeTypes publishes MariaDB's UUID, INET4, INET6 and JSON as such, and not as they are stored.
	MariaDBNativeTypes bool
	// Partitions is zero if subjects end in the operation.
	Partitions int
	Stream     Stream
	TLS        *TLS // nil to use TLS only with a server that demands it

	// At most one way to log in is set, counting the URL's.
	User            string
	Password        Secret
	Token           Secret
	NKeyFile        string
	CredentialsFile string
}

// The values of nats.format. Package event describes the first.
const (
	FormatBinlogd  = "binlogd"
	FormatDebezium = "debezium"
)

// Hosts returns the servers' addresses without credentials, for messages.
func (n NATS) Hosts() string {
	var hosts []string
	for server := range strings.SplitSeq(string(n.URL), ",") {
		if _, rest, ok := strings.Cut(server, "://"); ok {
			server = rest
		}
		hosts = append(hosts, server[strings.LastIndex(server, "@")+1:])
	}
	return strings.Join(hosts, ",")
}

// Stream holds the limits that a missing stream is created with.
type Stream struct {
	MaxAge   time.Duration // zero for no limit
	MaxBytes int64         // zero for no limit
	Replicas int           // zero for 3 on a cluster, else 1
}

// Admin configures the HTTP server.
type Admin struct {
	Listen    string
	Advertise string // empty to derive it from the bound address and the host name
	Token     Secret
	TLS       *TLS // nil for HTTP
	Pprof     bool
}

// Log configures the process's log.
type Log struct {
	Level  slog.Level
	Format string // "text" or "json"
}

// Secret is a string that does not show in logs or formatted output.
type Secret string

// String hides the value; convert to string to read it.
func (Secret) String() string { return "[hidden]" }

// GoString hides the value from %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText hides the value from JSON and slog.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

package check

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/sink"
)

type natsCheck struct {
	report
	conn *nats.Conn
	js   jetstream.JetStream
	cfg  sink.Config
	// needsDefinitions reports whether a server of the source logs no column names. It waits for their checks.
	needsDefinitions func() bool
	// denied holds the subjects that were probed and refused. A request on one would only time out.
	denied map[string]bool
	// refusal is the last error that was seen on the connection. The connection keeps
	// an error until the next one, so this tells a new refusal from an old one.
	refusal error
	// traceTo is where NATS reports on a probe, or empty.
	traceTo string
	// lost is set once NATS has stopped answering.
	lost bool
	// tail has the stream's last record, if any, and is nil if that could not be read.
	tail *sink.Tail
}

func checkNATS(ctx context.Context, cfg config.Config, needsDefinitions func() bool) natsCheck {
	n := natsCheck{report: report{target: "nats"}, cfg: record.LogConfig(cfg), needsDefinitions: needsDefinitions, denied: map[string]bool{}}
	if cfg.NATS.URL == "" {
		n.unchecked("connection", "nats.url is not set", "binlogd run needs it; binlogd dev has NATS built in")
		return n
	}
	n.addr = cfg.NATS.Hosts()
	var err error
	n.conn, err = dial.NATS(cfg.NATS, "binlogd check", nats.NoReconnect())
	if err == nil {
		defer n.conn.Close()
		n.js, err = streamspec.JetStream(n.conn, cfg.NATS.Domain)
	}
	if err != nil {
		n.add(Fail, "connection", err.Error(), "Check that NATS runs there, nats.url, and the TLS and login settings")
		return n
	}
	n.pass("connection", "version "+n.conn.ConnectedServerVersion())
	_, err = n.conn.TLSConnectionState()
	n.transport(err == nil, n.conn.ConnectedAddr(), "Use tls:// in nats.url")

	if !n.mayInspect() {
		n.permissions(nil)
		n.unchecked("stream", "the user may not look it up", "")
		return n
	}
	info, err := sink.Inspect(ctx, n.conn, n.cfg)
	if err != nil {
		n.add(Fail, "jetstream", err.Error(), "")
		return n
	}
	n.pass("jetstream", "enabled")
	n.permissions(info)
	if info == nil {
		n.tail = &sink.Tail{}
		n.missingStream(ctx)
	} else {
		n.existingStream(ctx, info)
	}
	n.limits(ctx, info)
	return n
}

func (n *natsCheck) stream() string { return event.StreamName(n.cfg.Env) }

// api returns the subject of a call about the environment's stream.
func (n *natsCheck) api(call string) string { return n.prefix() + call + "." + n.stream() }

func (n *natsCheck) prefix() string { return streamspec.APIPrefix(n.cfg.Domain) }

// remote reports whether a leaf node may lie between here and the stream, which is nil if it is yet to be made.
func (n *natsCheck) remote(stream *jetstream.StreamInfo) bool {
	return streamspec.Remote(n.conn, n.cfg.Domain, stream)
}

// missingStream tests whether binlogd could create its stream.
func (n *natsCheck) missingStream(ctx context.Context) {
	if streamspec.HasFastIngest(n.conn) {
		n.pass("fast ingest", "the server has it")
	} else {
		n.add(Warn, "fast ingest", "the server lacks it, so events go out one at a time, which is slow", "Upgrade to NATS 2.14 or later")
	}
	if n.cfg.Replicas > 1 && n.conn.ConnectedClusterName() == "" && n.cfg.Domain == "" {
		n.add(Fail, "stream", fmt.Sprintf("a lone server cannot keep %d copies", n.cfg.Replicas), "Set nats.stream.replicas to 1")
	}
	if n.mayAsk("stream", "whether another stream has binlogd's subjects", n.prefix()+"STREAM.NAMES") {
		ctx, cancel := context.WithTimeout(ctx, n.cfg.Timeout)
		defer cancel()
		subjects := streamspec.Subjects(n.cfg.Env)
		if n.needsDefinitions() {
			subjects = append(subjects, streamspec.DefinitionSubjects(n.cfg.Env))
		}
		for _, subject := range subjects {
			others := n.js.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
			for other := range others.Name() {
				if other != streamspec.DefinitionsStream(n.cfg.Env) {
					n.add(Fail, "stream", "stream "+other+" takes subjects of "+subject, "Take binlogd's subjects out of that stream")
				}
			}
			n.answered("stream", others.Err())
		}
	}
	n.passIfClean("stream", n.stream()+" will be created")
}

// existingStream tests whether binlogd could use the stream that is there.
func (n *natsCheck) existingStream(ctx context.Context, info *jetstream.StreamInfo) {
	have := info.Config
	switch {
	case have.AllowBatchPublish:
		n.pass("fast ingest", "on")
	case streamspec.HasFastIngest(n.conn) && !n.denied[n.api("STREAM.UPDATE")]:
		n.pass("fast ingest", "binlogd will switch it on")
		have.AllowBatchPublish = true
	}
	spec := streamspec.Spec{Env: n.cfg.Env, MaxAge: n.cfg.MaxAge, MaxBytes: n.cfg.MaxBytes, Replicas: n.cfg.Replicas}
	if err := spec.Check(have); err != nil {
		n.add(Fail, "stream", fmt.Sprintf("%v: %v", sink.ErrUnfit, err), "")
	}
	for _, warning := range spec.Warnings(have) {
		n.add(Warn, "stream", warning, "")
	}
	if !n.denied[n.api("STREAM.MSG.GET")] && !n.denied[n.api("DIRECT.GET")] {
		n.answered("stream", n.readRecord(ctx, info))
	}
	n.passIfClean("stream", n.stream()+" fits")
}

// readRecord reads the stream's last record. It avoids sink.Open, which may change the stream.
func (n *natsCheck) readRecord(ctx context.Context, info *jetstream.StreamInfo) error {
	tail, err := sink.LastRecord(ctx, n.conn, n.cfg, info, record.WholeFrom)
	if err != nil {
		return fmt.Errorf("read the last record: %w", err)
	}
	n.tail = &tail
	return nil
}

// limits compares the account's limits with the stream, which is nil if it is yet to be made.
func (n *natsCheck) limits(ctx context.Context, stream *jetstream.StreamInfo) {
	config := jetstream.StreamConfig{Name: n.stream(), MaxBytes: n.cfg.MaxBytes, Replicas: n.cfg.Replicas}
	if stream != nil {
		config = stream.Config
	}
	payload, err := streamspec.MessageLimit(config, n.conn.MaxPayload(), n.remote(stream))
	if err != nil {
		n.add(Fail, "limits", err.Error(), "")
	}
	if !n.mayAsk("limits", "the account's limits", n.prefix()+"INFO") {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, n.cfg.Timeout)
	defer cancel()
	account, err := n.js.AccountInfo(ctx)
	if !n.answered("limits", err) {
		return
	}
	replicas := config.Replicas
	if n.conn.ConnectedClusterName() != "" || n.cfg.Domain != "" {
		replicas = cmp.Or(replicas, 3)
	}
	replicas = max(replicas, 1)
	tier, tiered := account.Tiers[fmt.Sprintf("R%d", replicas)]
	switch {
	case tiered:
	case len(account.Tiers) == 0:
		tier = account.Tier
	case config.Replicas == 0 && n.remote(stream):
		n.unchecked("limits", "the account's limits, which depend on the number of copies", "Set nats.stream.replicas")
		return
	default:
		n.add(Fail, "limits", fmt.Sprintf("the account has no limits for streams with %d copies", replicas),
			"Set nats.stream.replicas to a number that it has limits for, or give it that tier")
		return
	}
	if stream == nil {
		n.roomForStream(tier)
	}
	used, text := int64(tier.Store), "the account has no storage limit"
	if most := tier.Limits.MaxStore; most > 0 {
		text = "the account uses " + size(used) + " of " + size(most)
	}
	if nearlyFull(used, tier.Limits.MaxStore) {
		n.add(Warn, "limits", text+"; binlogd halts when that is full",
			"Raise the account's limit, or lower its streams' max_age or max_bytes")
	}
	n.passIfClean("limits", fmt.Sprintf("%s; events over %d KiB go to the object store", text, payload>>10))
}

func (n *natsCheck) roomForStream(tier jetstream.Tier) {
	limits, want := tier.Limits, n.cfg.MaxBytes
	if limits.MaxStreams > 0 && tier.Streams >= limits.MaxStreams {
		n.add(Fail, "limits", fmt.Sprintf("the account has all of the %d streams that it may have", limits.MaxStreams),
			"Raise its max_streams by three: for the stream, its object store and the table definitions")
	}
	if limits.MaxBytesRequired && want == 0 {
		n.add(Fail, "limits", "the account requires a size limit on each stream", "Set nats.stream.max_bytes")
	}
	room := want
	if limits.MaxStore > 0 {
		room = min(room, max(limits.MaxStore-int64(tier.ReservedStore), 0))
	}
	if limits.StoreMaxStreamBytes > 0 {
		room = min(room, limits.StoreMaxStreamBytes)
	}
	if room < want {
		n.add(Fail, "limits", "the account has room for a stream of "+size(room)+", not "+size(want),
			"Lower nats.stream.max_bytes, or raise the account's limit")
	}
}

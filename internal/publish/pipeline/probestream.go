package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/definitions"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/sink"
)

// openError marks a failure of sink.Open. This replica's nats.stream may ask for a stream that cannot be made, but other
// streams are in every replica's way.
func openError(ctx context.Context, err error) error {
	if sink.IsCrowdedOut(err) {
		return writer.StreamError(ctx, err)
	}
	return fault.Local(writer.StreamError(ctx, err))
}

// streamProbe is the part of Probe that asks NATS.
type streamProbe struct {
	cfg  config.Config
	nc   *nats.Conn
	info *jetstream.StreamInfo // nil if the stream is yet to be made
}

// inspect returns the stream's last record, or a zero one, if a run could use the stream or make it.
func (s *streamProbe) inspect(ctx context.Context) (stored record.Record, err error) {
	log := record.LogConfig(s.cfg)
	s.info, err = sink.Inspect(ctx, s.nc, log)
	if err != nil {
		return stored, fmt.Errorf("NATS: %w", err)
	}
	if err := s.fits(log); err != nil {
		return stored, fmt.Errorf("%w: %w", sink.ErrUnfit, err)
	}
	if s.info == nil {
		return stored, s.hasRoom(ctx, log)
	}
	tail, err := sink.LastRecord(ctx, s.nc, log, s.info, record.WholeFrom)
	if err != nil {
		return stored, fmt.Errorf("NATS: read the last record: %w", err)
	}
	start, err := record.Resume(tail, nil)
	if errors.Is(err, record.ErrLost) {
		err = nil // a run has etcd's copy
	}
	return start.Record, err
}

func (s *streamProbe) fits(log sink.Config) error {
	stream := jetstream.StreamConfig{Name: event.StreamName(log.Env), MaxBytes: log.MaxBytes}
	switch {
	case s.info != nil:
		stream = s.info.Config
		if err := (streamspec.Spec{Env: log.Env}).Check(stream); err != nil {
			return err
		}
	case log.Replicas > 1 && log.Domain == "" && s.nc.ConnectedClusterName() == "":
		return errors.New("NATS is not a cluster; set nats.stream.replicas to 1")
	}
	_, err := streamspec.MessageLimit(stream, s.nc.MaxPayload(), streamspec.Remote(s.nc, log.Domain, s.info))
	return err
}

// hasRoom compares a new stream with the account's limits, if the user may see those. A run does not need to, so it asks over
// a connection that a refusal may end.
func (s *streamProbe) hasRoom(ctx context.Context, log sink.Config) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	nc, err := dialNATS(ctx, s.cfg, "probe", endsRun(cancel)...)
	if err != nil {
		return err
	}
	defer nc.Close()
	js, err := streamspec.JetStream(nc, log.Domain, jetstream.WithDefaultTimeout(log.Timeout))
	if err != nil {
		return err
	}
	account, err := js.AccountInfo(ctx)
	if errors.Is(context.Cause(ctx), nats.ErrPermissionViolation) {
		return nil
	} else if err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	replicas := log.Replicas
	if nc.ConnectedClusterName() != "" || log.Domain != "" {
		replicas = cmp.Or(replicas, 3)
	}
	tier, tiered := account.Tiers[fmt.Sprintf("R%d", max(replicas, 1))]
	if !tiered {
		tier = account.Tier
	}
	switch limits := tier.Limits; {
	case !tiered && len(account.Tiers) > 0 && log.Replicas != 0:
		return errors.New("the NATS account has no limits for that many copies; set nats.stream.replicas to a number that it has limits for")
	case limits.MaxBytesRequired && log.MaxBytes == 0:
		return errors.New("the NATS account requires a size limit on each stream; set nats.stream.max_bytes")
	case limits.StoreMaxStreamBytes > 0 && log.MaxBytes > limits.StoreMaxStreamBytes,
		limits.MaxStore > 0 && log.MaxBytes > max(limits.MaxStore-int64(tier.ReservedStore), 0):
		return errors.New("the NATS account has no room for the stream; lower nats.stream.max_bytes, or raise the account's limit")
	}
	return nil
}

// tryPermissions tries the subjects that every run needs, besides those that inspect has used. It leaves out the object
// store's, since a replica that lacks them still serves until an event is too large.
func (s *streamProbe) tryPermissions(ctx context.Context, needsDefinitions bool) error {
	env, api := s.cfg.Env, streamspec.APIPrefix(s.cfg.NATS.Domain)+"STREAM."
	name := event.StreamName(env)
	patterns := append(streamspec.Subjects(env), api+"MSG.GET."+name)
	if s.info == nil {
		patterns = append(patterns, api+"CREATE."+name)
	}
	if needsDefinitions {
		log, err := definitions.OpenLog(ctx, s.nc, s.cfg)
		if err != nil {
			return err
		}
		patterns = append(patterns, definitionPatterns(s.cfg)...)
		if !log.Exists() {
			patterns = append(patterns, api+"CREATE."+streamspec.DefinitionsStream(env))
		}
	}
	return s.try(patterns)
}

// definitionPatterns lists the subjects that it takes to write and read the stream of definitions.
func definitionPatterns(cfg config.Config) []string {
	get := streamspec.APIPrefix(cfg.NATS.Domain) + "STREAM.MSG.GET." + streamspec.DefinitionsStream(cfg.Env)
	return []string{streamspec.DefinitionSubjects(cfg.Env), get}
}

// try returns an error if the user may not publish to one of the patterns.
func (s *streamProbe) try(patterns []string) error {
	info := streamspec.APIPrefix(s.cfg.NATS.Domain) + "STREAM.INFO." + event.StreamName(s.cfg.Env)
	for _, pattern := range patterns {
		// No stream takes this message, it is no valid request, and NATS 2.11 or later delivers it to nobody.
		// The trace goes to a subject that the user may publish to, where it has no effect.
		msg := &nats.Msg{Subject: strings.Replace(pattern, ">", "%.%.probe", 1), Data: []byte("{"), Header: nats.Header{
			jetstream.ExpectedStreamHeader: {"a probe"}, "Nats-Trace-Only": {"true"}, "Nats-Trace-Dest": {info},
		}}
		if err := s.nc.PublishMsg(msg); err != nil {
			return fmt.Errorf("NATS: %w", err)
		}
	}
	if err := s.nc.FlushTimeout(s.cfg.NATS.Timeout); err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	switch err := s.nc.LastError(); {
	case errors.Is(err, nats.ErrPermissionViolation):
		return fmt.Errorf("%w; allow the NATS user the subjects in docs/operate/security.md", err)
	case err != nil: // a refusal breaks the connection, and that error can have taken its place
		return fmt.Errorf("NATS: %w", err)
	}
	return nil
}

package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/publish/definitions"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/sink"
)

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
		return stored, nil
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
		patterns = append(patterns, streamspec.DefinitionSubjects(env), api+"MSG.GET."+streamspec.DefinitionsStream(env))
		if !log.Exists() {
			patterns = append(patterns, api+"CREATE."+streamspec.DefinitionsStream(env))
		}
	}
	for _, pattern := range patterns {
		// No stream takes this message, it is no valid request, and NATS 2.11 or later delivers it to nobody.
		// The trace goes to a subject that the user may publish to, where it has no effect.
		msg := &nats.Msg{Subject: strings.Replace(pattern, ">", "%.%.probe", 1), Data: []byte("{"), Header: nats.Header{
			jetstream.ExpectedStreamHeader: {"a probe"}, "Nats-Trace-Only": {"true"}, "Nats-Trace-Dest": {api + "INFO." + name},
		}}
		if err := s.nc.PublishMsg(msg); err != nil {
			return fmt.Errorf("NATS: %w", err)
		}
	}
	if err := s.nc.FlushTimeout(s.cfg.NATS.Timeout); err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	if err := s.nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w; allow the NATS user the subjects in docs/operate/security.md", err)
	}
	return nil
}

package cli

import (
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/consumers"
	"github.com/binlogd/binlogd/internal/dial"
)

// This file has what find and tail share.

// dialStream connects with the user's own login. The caller closes the connection.
func (p Program) dialStream(cmd *cobra.Command, cfg config.NATS) (jetstream.JetStream, error) {
	return consumers.Dial(cfg, cmd.CommandPath(),
		dial.OnDenied(func(err error) { p.say("%v", err) }),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { p.say("lost NATS; reconnecting") }))
}

// hashKey does without a key that cannot be read, as when the settings are a replica's and its secrets are not the user's.
func (p Program) hashKey(cmd *cobra.Command) []byte {
	cfg, err := p.load(cmd, config.Input{Parts: config.PartHashKey})
	if err != nil {
		p.say("going without shape.hash_key: %v", err)
	}
	return cfg.Shape.HashKey
}

// parseWindow reads --since and --until. Either time is zero if its flag is not given.
func parseWindow(flags *pflag.FlagSet, now time.Time) (since, until time.Time, err error) {
	since, err = timeFlag(flags.Lookup("since"), now)
	if err != nil {
		return since, until, err
	}
	until, err = timeFlag(flags.Lookup("until"), now)
	switch {
	case err != nil:
	case since.After(now):
		err = usagef("--since is in the future")
	case !until.IsZero() && until.Before(since):
		err = usagef("--until is before --since")
	}
	return since, until, err
}

func timeFlag(flag *pflag.Flag, now time.Time) (time.Time, error) {
	if !flag.Changed {
		return time.Time{}, nil
	}
	for _, text := range []string{flag.Value.String(), flag.Value.String() + " ago"} {
		if at, ok := parseTime(text, now); ok {
			return at, nil
		}
	}
	return time.Time{}, usagef("--%s takes a duration such as 10m, or a time such as 22:00 or 2026-12-25T22:00:00Z", flag.Name)
}

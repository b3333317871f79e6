package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/config"
)

// healthTimeout is shorter than the image's own limit, so that the cause is printed.
const healthTimeout = 3 * time.Second

func (p Program) healthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Exit with 0 if the replica on this host is alive",
		Long: "Ask /healthz at admin.listen, for a container that has no other HTTP client.\n" +
			"A standby, a halted replica and one that waits for a server are all alive.",
	}
	config.AddFlags(cmd.Flags(), config.PartListen)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// The probe runs beside the replica and shares its settings, of which admin.tls decides the scheme.
		cfg, err := p.load(cmd, config.Input{Parts: config.PartReplica | config.PartAdmin, Optional: true})
		if err != nil {
			return err
		}
		return probeHealth(cmd.Context(), cfg.Admin)
	}
	return cmd
}

func probeHealth(ctx context.Context, c config.Admin) error {
	host, port, err := net.SplitHostPort(c.Listen)
	if err != nil || port == "0" {
		return usagef("admin.listen has no fixed port; give the replica's address with --admin-listen")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	target := url.URL{Scheme: c.Scheme(), Host: net.JoinHostPort(host, port), Path: "/healthz"}
	transport := &http.Transport{ // without a proxy
		DisableKeepAlives: true,
		// The certificate is not verified. It names the replica as other hosts see it, not as localhost.
		// And an expired one must not fail the probe, since a restart would not renew it.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // no secret is sent
	}

	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	resp, err := transport.RoundTrip(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer from %s within %v", &target, healthTimeout)
	}
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", &target, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered HTTP %d", &target, resp.StatusCode)
	}
	return nil
}

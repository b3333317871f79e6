package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/cli/check"
	"github.com/binlogd/binlogd/internal/config"
)

type checkReport struct {
	Passed   int             `json:"passed"`
	Warned   int             `json:"warned"`
	Failed   int             `json:"failed"`
	Findings []check.Finding `json:"findings"`
}

func (p Program) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test the settings, the database, etcd and NATS, and say what to mend",
		Long: "Test the settings, the database, etcd and NATS, and say what to mend. Nothing is changed.\n" +
			"It takes the settings of run, of which only --source is required.\n\n" + precedence,
		Example: "  binlogd check --source mysql://user:password@127.0.0.1:3306\n  binlogd check --config binlogd.yaml",
	}
	config.AddFlags(cmd.Flags(), config.AllParts)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := p.load(cmd, config.Input{Parts: config.AllParts, Optional: true})
		switch {
		case err != nil:
			return err
		case len(cfg.Source.Hosts) == 0:
			return usagef("source.url is not set: give it in the --config file, as BINLOGD_SOURCE_URL or as --source")
		case cfg.Env == "" && (len(cfg.Etcd.Endpoints) > 0 || cfg.NATS.URL != ""):
			return usagef("env is not set, and etcd and NATS are checked for one environment: " +
				"give it in the --config file, as BINLOGD_ENV or as --env")
		}
		report := newCheckReport(check.Run(cmd.Context(), cfg))
		if err := cmd.Context().Err(); err != nil {
			return fmt.Errorf("the check was interrupted: %w", err)
		}
		if *asJSON {
			err = printJSON(p.Stdout, report)
		} else {
			_, err = io.WriteString(p.Stdout, formatCheck(report))
		}
		if err == nil && report.Failed > 0 {
			return fmt.Errorf("%d of the checks failed", report.Failed)
		}
		return err
	}
	return cmd
}

func newCheckReport(findings []check.Finding) checkReport {
	count := map[check.Level]int{}
	for _, f := range findings {
		count[f.Level]++
	}
	return checkReport{Passed: count[check.Pass], Warned: count[check.Warn], Failed: count[check.Fail], Findings: findings}
}

func formatCheck(r checkReport) string {
	const indent = "                     "
	var b strings.Builder
	heading := ""
	for _, f := range r.Findings {
		if next := strings.TrimSpace(f.Target + " " + f.Addr); next != heading {
			heading = next
			fmt.Fprintln(&b, escape(heading))
		}
		fmt.Fprintf(&b, "  %s  %-11s  %s\n", f.Level, f.Item, escapeLines(f.Text, indent))
		if f.Remedy != "" {
			fmt.Fprintln(&b, indent+escape(f.Remedy)+".")
		}
		for _, sql := range f.SQL {
			fmt.Fprintln(&b, indent+escape(sql))
		}
		for i, step := range f.Steps {
			fmt.Fprintf(&b, "%s%d. %s\n", indent, i+1, escape(step.String()))
		}
	}
	fmt.Fprintf(&b, "\n%d pass, %d warn, %d fail\n", r.Passed, r.Warned, r.Failed)
	return b.String()
}

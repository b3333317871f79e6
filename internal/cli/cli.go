// Package cli implements binlogd's commands.
//
// Invariants:
//   - A command reaches its arguments, variables and standard streams only through [Program], so tests can run it in-process.
//   - No error quotes an argument or a setting that may hold a password.
//   - Text that comes from a database or a server is escaped before it is printed.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/config"
)

// Program is what the commands get from the process.
type Program struct {
	Version        string // empty to take the one that the Go toolchain recorded
	Environ        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// RedirectLibraries, if set, is given a replica's log before that starts, for what would otherwise write to standard error.
	RedirectLibraries func(*slog.Logger)
}

// A usageError is a fault in the command line or the settings.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs a command and returns the exit code: 0 when it is done, 1 when it
// failed, 2 for wrong usage or settings. Ending ctx asks it to stop.
func (p Program) Main(ctx context.Context, args []string) int {
	if info, ok := debug.ReadBuildInfo(); ok && p.Version == "" {
		p.Version = info.Main.Version
	}
	root := p.root()
	root.SetArgs(append([]string{}, args...))
	// Cobra finds all of its own errors before it starts a command, and they are all errors of usage.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errNoMatch) {
		return 1
	}
	if cmd.Name() == "run" || cmd.Name() == "dev" {
		p.Stderr = impatient{p.Stderr} // a replica that has failed must exit, so that it is restarted
	}
	p.say("%s", err)
	if _, usage := errors.AsType[usageError](err); usage || !started {
		return 2
	}
	return 1
}

func (p Program) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "binlogd",
		Short: "Publish MySQL row changes to NATS JetStream, once and in order",
		Example: `  binlogd dev --source mysql://user:password@127.0.0.1:3306
  binlogd run --config binlogd.yaml`,
		Version:                    p.Version,
		Args:                       unknownCommand,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	root.SetFlagErrorFunc(flagError)
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(config.FlagName(name))
	})
	for _, cmd := range []*cobra.Command{
		p.runCommand(), p.devCommand(), p.healthCommand(), p.tailCommand(), p.findCommand(), p.statusCommand(),
		p.consumersCommand(), p.checkCommand(), p.envsCommand(), p.retireCommand(),
		p.connectCommand(), p.disconnectCommand(), p.switchoverCommand(), p.positionCommand(), p.snapshotCommand(),
		p.schemaCommand(), p.versionCommand(),
	} {
		if cmd.Args == nil {
			cmd.Args = atMost(0)
		}
		root.AddCommand(cmd)
	}
	return root
}

// leadingWord is all that an error may quote of a wrong argument. A misplaced argument
// may hold a password, which the errors of cobra and pflag would quote in full.
var leadingWord = regexp.MustCompile(`^-*[\w.-]*`)

func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	word := leadingWord.FindString(args[0])
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown command %q; did you mean %s?", word, strings.Join(near, " or "))
	}
	return usagef("unknown command %q; see binlogd --help", word)
}

func atMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > n {
			return usagef("too many arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

func exactly(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < n {
			return usagef("an argument is missing; usage: %s", cmd.UseLine())
		}
		return atMost(n)(cmd, args)
	}
}

func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		dashes := "--"
		if unknown.GetSpecifiedShortnames() != "" {
			dashes = "-"
		}
		err = fmt.Errorf("unknown flag %s%s", dashes, leadingWord.FindString(unknown.GetSpecifiedName()))
	} else if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		err = fmt.Errorf("--%s takes a value of type %s", invalid.GetFlag().Name, invalid.GetFlag().Value.Type())
	} else if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		err = errors.New("a flag is malformed")
	}
	return usagef("%w; see %s --help", err, cmd.CommandPath())
}

// load reads the settings of a command.
func (p Program) load(cmd *cobra.Command, in config.Input) (config.Config, error) {
	in.Flags, in.Environ = cmd.Flags(), p.Environ
	cfg, err := config.Load(in)
	if err != nil {
		return config.Config{}, usageError{err}
	}
	return cfg, nil
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

func (p Program) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version"}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			return printJSON(p.Stdout, map[string]string{"version": p.Version, "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintf(p.Stdout, "binlogd %s (%s, %s)\n", p.Version, runtime.Version(), platform)
		return err
	}
	return cmd
}

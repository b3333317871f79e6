package cli

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/history"
	"github.com/binlogd/binlogd/pkg/event"
)

// errNoMatch ends a command with the exit code 1 and no message, as in grep.
var errNoMatch = errors.New("nothing was found")

func (p Program) findCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "find DB.TABLE KEY...",
		Short: "Print a row's history, and which consumers have passed each change",
		Long: "Print a row's history, and which consumers have passed each change.\n\n" +
			"Give the key's values in its order, or each as column=value.\n" +
			"The exit code is 0 if the row was found, 1 if it was not, and 2 for any error.\n\n" + timeForms,
		Example: "  binlogd find --env dev --nats-url nats://127.0.0.1:4222 shop.orders 7\n" +
			"  binlogd find --config binlogd.yaml --since 2h shop.lines order_id=7 line=2",
		// A negative number would be taken for a flag.
		DisableFlagParsing: true,
		Args:               cobra.ArbitraryArgs,
	}
	config.AddFlags(cmd.Flags(), config.PartEnv|config.PartNATS|config.PartHashKey|config.PartEtcd|config.PartAdmin)
	cmd.Flags().String("admin", "", "`URL` of a replica's admin API, to ask whether binlogd is streaming")
	cmd.Flags().String("since", "", "search what was stored since this `time`, or this long ago, such as 10m")
	cmd.Flags().String("until", "", "search what was committed until this `time`, or this long ago")
	limit := cmd.Flags().Int("limit", history.DefaultLimit, "print at most this `number` of the latest changes")
	asJSON := jsonFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args, err := parseWithNegatives(cmd.Flags(), words)
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
			return usagef("%w. A key that begins with a dash goes last, after --", flagError(cmd, err))
		} else if err != nil {
			return flagError(cmd, err)
		}
		if help, _ := cmd.Flags().GetBool("help"); help {
			return cmd.Help()
		}
		h, err := p.find(cmd, args, *limit)
		if err == nil && *asJSON {
			err = printJSON(p.Stdout, h)
		} else if err == nil {
			_, err = io.WriteString(p.Stdout, formatHistory(h, p.palette()))
		}
		switch {
		case err != nil:
			return usageError{err} // 1 is kept for a row that is not there
		case !h.Found:
			return errNoMatch
		}
		return nil
	}
	return cmd
}

var negative = regexp.MustCompile(`^-[\d.][\d.:eE+-]*$`)

// parseWithNegatives parses the flags, and returns the other arguments.
func parseWithNegatives(flags *pflag.FlagSet, words []string) ([]string, error) {
	const shield = "\x00" // no argument can hold it
	shielded := make([]string, len(words))
	isValue := false
	for i, word := range words {
		shielded[i] = word
		if negative.MatchString(word) && !isValue {
			shielded[i] = shield + word
		}
		name, isFlag := strings.CutPrefix(word, "--")
		flag := flags.Lookup(name)
		isValue = !isValue && isFlag && flag != nil && flag.NoOptDefVal == ""
	}
	err := flags.Parse(shielded)
	args := flags.Args()
	for i, arg := range args {
		args[i] = strings.TrimPrefix(arg, shield)
	}
	return args, err
}

func (p Program) find(cmd *cobra.Command, args []string, limit int) (h api.RowHistory, err error) {
	if len(args) < 2 {
		return h, usagef("give a table and the values of a row's key, as in: binlogd find shop.orders 7")
	}
	if limit < 1 {
		return h, usagef("--limit must be 1 or more")
	}
	q := history.Query{Key: args[1:], Limit: limit}
	q.Table, err = parseOneTable(args[0])
	if err != nil {
		return h, err
	}
	q.Since, q.Until, err = parseWindow(cmd.Flags(), time.Now())
	if err != nil {
		return h, err
	}
	cfg, err := p.load(cmd, config.Input{Parts: config.PartEnv | config.PartNATS})
	if err != nil {
		return h, err
	}
	q.Env, q.HashKey = cfg.Env, p.hashKey(cmd)
	if p.namesReplica(cmd) {
		q.Replica = anyReplica{Program: p, cmd: cmd}
	}
	js, err := p.dialStream(cmd, cfg.NATS)
	if err != nil {
		return h, err
	}
	defer js.Conn().Close()
	meter := newProgressMeter(p.Stderr)
	defer meter.close()
	h, err = history.Find(cmd.Context(), js, q, meter.showSearch)
	if cmd.Context().Err() != nil {
		err = errors.New("the search was interrupted")
	}
	return h, err
}

func parseOneTable(text string) (event.Table, error) {
	if !strings.Contains(text, ".") {
		return event.Table{}, usagef("give the table with its database, such as shop.orders")
	}
	if _, err := config.ParsePattern(text); err != nil {
		return event.Table{}, usagef("the argument %w", err)
	}
	db, table := filter.Literal(text)
	if db == "" || table == "" {
		return event.Table{}, usagef("a key belongs to one table: write db.table, without a wildcard")
	}
	return event.Table{DB: db, Table: table}, nil
}

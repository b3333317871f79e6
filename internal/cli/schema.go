package cli

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/admin"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
)

func (p Program) schemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Show or supply the definition that a table's rows are read under",
		RunE:  func(*cobra.Command, []string) error { return usagef("give a command: `schema show` or `schema set`") },
	}
	cmd.AddCommand(p.schemaShowCommand(), p.schemaSetCommand())
	return cmd
}

func (p Program) schemaShowCommand() *cobra.Command {
	cmd := remoteCommand(p, "show DB.TABLE", "Print a table's definition at the environment's position",
		func(ctx context.Context, c admin.Client, args []string) (api.Definition, error) {
			db, table := filter.Literal(args[0])
			return c.Definition(ctx, db, table)
		}, formatDefinition)
	cmd.Args = oneTable
	return cmd
}

func (p Program) schemaSetCommand() *cobra.Command {
	var path string
	var o admin.DefinitionOrder
	cmd := remoteCommand(p, "set DB.TABLE --file FILE", "Supply a table's definition at the position of a halted or disconnected environment",
		func(ctx context.Context, c admin.Client, args []string) (api.Definition, error) {
			db, table := filter.Literal(args[0])
			o.By = userName()
			return c.SetDefinition(ctx, db, table, o)
		}, func(d api.Definition) string {
			return formatDefinition(d) + "-- Rows are read under this from now on.\n"
		})
	cmd.Args = oneTable
	cmd.Flags().StringVar(&path, "file", "", "`file` with the table's CREATE TABLE, as SHOW CREATE TABLE or mysqldump gives it")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if path == "" {
			return usagef("give --file, with the table's CREATE TABLE in it")
		}
		text, err := config.ReadText(path)
		if err != nil {
			return usagef("--file %s: %w", path, err)
		}
		if slices.Contains(text[:min(len(text), 2)], 0) {
			return usagef("--file %s looks like UTF-16 without a byte order mark; save it as UTF-8", path)
		}
		if !utf8.Valid(text) {
			return usagef("--file %s is not UTF-8; save it as that", path)
		}
		o.SQL = string(text)
		return nil
	}
	return cmd
}

func oneTable(cmd *cobra.Command, args []string) error {
	if err := exactly(1)(cmd, args); err != nil {
		return err
	}
	if db, table := filter.Literal(args[0]); db == "" || table == "" {
		return usagef("%q is not one table: write db.table, with backticks around a name that holds a dot or a space", args[0])
	}
	return nil
}

func formatDefinition(d api.Definition) string { return escapeLines(d.SQL, "") + ";\n" }

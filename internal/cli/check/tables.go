package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

func (h *host) grantRemedy() string {
	const remedy = "To check this too, grant SELECT or REFERENCES, which shows definitions but no rows"
	if h.conn.LogsNames() {
		return "Streaming needs no more. " + remedy
	}
	return remedy
}

// grantReferences returns the statement that lets the account see the tables' definitions.
func (h *host) grantReferences() string { return "GRANT REFERENCES ON *.* TO " + h.conn.Account + ";" }

// definitions looks for selected tables that the account may not see, if binlogd has to read their definitions.
func (h *host) definitions(cfg config.Config) {
	const item = string(source.TopicGrants)
	c, f := h.conn, cfg.Tables
	if !c.NeedsDefinitions(cfg) {
		return
	}
	if c.FoldsNames() {
		f = f.Fold()
	}
	_, err := c.Query("SET sql_mode = '', sql_quote_show_create = ON")
	if !h.answered(item, err) {
		return
	}
	grants, err := c.Grants()
	if !h.answered(item, err) {
		return
	}
	unseen := grants.Unseen(f.Scopes(filter.Filter{}))
	if len(unseen) == 0 {
		return
	}
	all, err := c.Tables()
	if !h.answered(item, err) {
		return
	}
	// A hidden table leaves no trace, so a pattern that reaches beyond the grants may still match nothing there.
	certain := len(c.Select(f, all)) == 0
	var names []string
	for _, scope := range unseen {
		db, table := scope.Literal()
		certain = certain || db != "" && table != ""
		names = append(names, scope.String())
	}
	p := c.DefinitionsProblem("every table in " + strings.Join(names, ", "))
	if c.LogsNames() {
		p.Cause = "nats.mariadb_native_types is set, and the account may not read the definition of every table in " + strings.Join(names, ", ")
	}
	if certain {
		h.problems(Fail, item, []source.Problem{p})
		return
	}
	p.Cause += "; a change to one that it cannot see may halt binlogd"
	p.Remedy += ". Or narrow tables.include"
	h.problems(Warn, item, []source.Problem{p})
}

// catalog checks the selected tables, as far as the account can see them.
func (h *host) catalog(f filter.Filter) {
	all, err := h.conn.Tables()
	if !h.answered("tables", err) {
		return
	}
	selected := h.conn.Select(f, all)
	seesAll := h.privileges.Any("SELECT", "REFERENCES")
	if len(selected) == 0 && !seesAll {
		h.unchecked("tables", "the account sees no selected table, so patterns and keys are unknown, and cascades get no notices",
			h.grantRemedy(), h.grantReferences())
		return
	}
	h.patterns(f, all, seesAll)
	switch {
	case len(selected) == 0:
		h.add(Warn, "tables", "no table is selected, so nothing is published until one is created", "")
		return
	case seesAll:
		h.passIfClean("tables", fmt.Sprintf("%d selected", len(selected)))
	default:
		h.passIfClean("tables", fmt.Sprintf("%d selected; any that the account cannot see are not checked", len(selected)))
	}

	if keyless, err := h.conn.Keyless(selected); h.answered("keys", err) && len(keyless) > 0 {
		h.add(Warn, "keys", "no primary key, and so no key in events: "+source.Names(keyless),
			"Add primary keys, or list the tables in tables.exclude")
	}
	h.passIfClean("keys", "each has a primary key")
}

func (h *host) patterns(f filter.Filter, all []source.Table, seesAll bool) {
	key := "tables.include"
	for _, word := range words(f.String()) {
		if word == "except" {
			key = "tables.exclude"
			continue
		}
		one, err := filter.New([]string{word}, nil)
		if !h.answered("tables", err) || word == "*.*" || len(h.conn.Select(one, all)) > 0 {
			continue
		}
		if text := word + " in " + key + " matches no table"; seesAll {
			h.add(Warn, "tables", text, "Check its spelling and case, unless the table is yet to be created")
		} else {
			h.add(Warn, "tables", text+" that the account can see", h.grantRemedy(), h.grantReferences())
		}
	}
}

// mariaDBTables looks for selected tables that MariaDB does not log as it shows them.
func (h *host) mariaDBTables(cfg config.Config) {
	if !h.conn.MariaDB {
		return
	}
	if tables, err := h.conn.VersionedByTransaction(cfg.Tables); h.answered("versioning", err) && len(tables) > 0 {
		h.add(Fail, "versioning", "versioned by transaction id, and so logged only as statements: "+source.Names(tables),
			"Version them by TIMESTAMP(6) columns, or list them in tables.exclude")
	}
	if cfg.NATS.MariaDBNativeTypes {
		return
	}
	if tables, err := h.conn.WithNativeTypes(cfg.Tables); h.answered("types", err) && len(tables) > 0 {
		h.add(Warn, "types", "UUID, INET4 and INET6 are published as base64, and JSON as a string, in tables such as "+source.Names(tables),
			"Set nats.mariadb_native_types to publish them as SELECT shows them, once the consumers expect that")
	}
}

// hiddenColumns looks for misspelt patterns, which would publish what was meant to be hidden.
func (h *host) hiddenColumns(rules config.Shape) {
	patterns := rules.Hiding()
	if len(patterns) == 0 {
		return
	}
	columns, err := h.conn.Query("SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS")
	if err == nil {
		h.computed, err = h.conn.Computed()
	}
	if !h.answered("shape", err) {
		return
	}
	for _, p := range patterns {
		if !slices.ContainsFunc(columns, func(c []string) bool { return p.MatchName(c[2]) && p.MatchTable(c[0], c[1], true) }) {
			h.add(Warn, "shape", p.String()+" hides no column that the account can see",
				"Check its spelling, unless the column is yet to be added or has been renamed")
		}
	}
	h.passIfClean("shape", "each pattern hides a column")
}

// words cuts a filter's description at the commas and spaces outside backticks.
func words(text string) []string {
	var all []string
	quoted, start := false, 0
	for i, r := range text + " " {
		if r == '`' {
			quoted = !quoted
		} else if r == ' ' && !quoted {
			all = append(all, strings.TrimSuffix(text[start:i], ","))
			start = i + 1
		}
	}
	return all
}

package source

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// What follows is asked of a server by `binlogd check`, and not at each connect.

// shortRetention is the least that outlasts a night's outage.
const shortRetention = 24 * time.Hour

// Expiry returns how long the server keeps its binlog, which is zero if that
// is unlimited or unknown, and a problem if it is short or unknown.
func (c *Conn) Expiry() (time.Duration, []Problem, error) {
	const consequence = "; if binlogd is away for longer, changes are lost to it"
	service, managed := c.Service()
	switch kept := c.Retention(); {
	case managed && service.retention == "":
		return c.amazonExpiry(consequence)
	case managed:
		return 0, []Problem{{
			Cause:  service.Name + " removes binlogs by a policy that SQL does not show, perhaps within a day" + consequence,
			Remedy: "Allow three days or more in " + service.retention,
		}}, nil
	case kept == 0 || kept >= shortRetention:
		return kept, nil, nil
	default:
		p := c.change("binlog_expire_logs_seconds", "604800")
		if c.Variables["binlog_expire_logs_seconds"] == "" {
			p = c.change("expire_logs_days", "7")
		}
		p.Cause = "the binlog is kept for only " + kept.String() + consequence
		return kept, []Problem{p}, nil
	}
}

// amazonExpiry reads the setting that RDS and Aurora go by instead of the server's variables.
func (c *Conn) amazonExpiry(consequence string) (time.Duration, []Problem, error) {
	p := Problem{SQL: []string{"CALL mysql.rds_set_configuration('binlog retention hours', 168);"}}
	rows, err := c.Query("SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
	var kept time.Duration
	if len(rows) > 0 {
		kept = time.Duration(number(rows[0][0])) * time.Hour
	}
	switch {
	case code(err) == mysql.ER_TABLEACCESS_DENIED_ERROR:
		p.Cause = "'binlog retention hours' cannot be read without SELECT on mysql.rds_configuration; unless it is set, " +
			"binlogs are removed as soon as possible"
	case err != nil:
		return 0, nil, err
	case kept == 0:
		p.Cause = "'binlog retention hours' is not set, so binlogs are removed as soon as possible, and a short outage can lose changes"
	case kept < shortRetention:
		p.Cause = "'binlog retention hours' is only " + rows[0][0] + consequence
	default:
		return kept, nil, nil
	}
	return kept, []Problem{p}, nil
}

// Transient lists the settings that are right now, but may not be after a restart.
func (c *Conn) Transient() ([]Problem, error) {
	if _, managed := c.Service(); managed {
		return nil, nil // it applies its stored parameters at run time, and nobody else can
	}
	if !c.AtLeast(8, 0) {
		return []Problem{{
			Cause:  "not checked: MySQL 5.7 does not tell whether a setting was made at run time",
			Remedy: "If you have used SET GLOBAL, make sure that the server's option file matches",
		}}, nil
	}
	query := `SELECT VARIABLE_NAME, i.VARIABLE_SOURCE = 'DYNAMIC', p.VARIABLE_VALUE FROM performance_schema.variables_info i
		LEFT JOIN performance_schema.persisted_variables p USING (VARIABLE_NAME) ORDER BY 1`
	if c.MariaDB {
		query = "SELECT LOWER(VARIABLE_NAME), GLOBAL_VALUE_ORIGIN = 'SQL', NULL FROM information_schema.SYSTEM_VARIABLES ORDER BY 1"
	}
	rows, err := c.Query(query)
	wanted := map[string]string{
		"binlog_format": "ROW", "binlog_row_metadata": "FULL", "binlog_row_image": "FULL", "sync_binlog": "1",
		"gtid_mode": "ON", "enforce_gtid_consistency": "ON", "gtid_strict_mode": "ON",
	}
	var problems []Problem
	for _, row := range rows {
		variable, dynamic, persisted := row[0], row[1] == "1", row[2]
		value, matters := wanted[variable]
		if !matters || c.Variables[variable] != value {
			continue
		}
		p := c.change(variable, value)
		if variable == "binlog_format" && c.Replicates { // the server refuses to set it while it applies changes
			p.SQL = []string{"SET PERSIST_ONLY binlog_format = ROW;"}
		}
		if c.MariaDB || c.Variables["persisted_globals_load"] == "OFF" {
			p.Remedy = "Make sure that the server's option file has " + variable + " = " + value
			p.SQL = nil
			persisted = ""
		}
		switch {
		case persisted != "" && !strings.EqualFold(persisted, value):
			p.Cause = variable + " is " + value + " now, but a restart will make it " + persisted
		case persisted == "" && dynamic && !c.MariaDB && (variable == "binlog_format" || variable == "binlog_row_image"):
			// MySQL does not tell the two apart.
			p.Cause = variable + " was set at run time, globally or in some session; a restart undoes the first unless the option file has it too"
		case persisted == "" && dynamic:
			p.Cause = variable + " was set at run time, so a restart undoes it unless the option file has it too"
		default:
			continue
		}
		problems = append(problems, p)
	}
	return problems, err
}

// Privileges are those that the account has on all databases.
type Privileges []string

// Privileges reads the account's own grants, with those of its active roles.
func (c *Conn) Privileges() (Privileges, error) {
	rows, err := c.Query("SHOW GRANTS")
	var all Privileges
	for _, row := range rows {
		if list, _, global := strings.Cut(strings.TrimPrefix(row[0], "GRANT "), " ON *.* TO "); global {
			all = append(all, strings.Split(list, ", ")...)
		}
	}
	return all, err
}

// Any reports whether the account has one of the named privileges.
func (p Privileges) Any(names ...string) bool {
	return slices.ContainsFunc(p, func(have string) bool { return have == "ALL PRIVILEGES" || slices.Contains(names, have) })
}

// Ungranted finds what Problems cannot: MariaDB asks for its replication grant only when a dump begins.
func (s Server) Ungranted(have Privileges) []Problem {
	if !s.MariaDB || have.Any("REPLICATION SLAVE", "REPLICATION REPLICA") {
		return nil
	}
	return []Problem{s.grantsProblem()}
}

// Encrypted reports whether the server sees this connection as TLS.
func (c *Conn) Encrypted() (bool, error) {
	rows, err := c.Query("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
	return len(rows) > 0 && rows[0][1] != "", err
}

// Skew returns the least by which the server's clock is ahead of this host's. It is negative if behind.
func (c *Conn) Skew() (time.Duration, error) {
	sent := time.Now()
	rows, err := c.Query("SELECT UTC_TIMESTAMP(6)")
	if err != nil {
		return 0, err
	}
	there, err := time.Parse(time.DateTime, rows[0][0])
	if err != nil {
		return 0, fmt.Errorf("read the clock of %s: %w", c.Addr, err)
	}
	return max(time.Until(there), 0) + min(there.Sub(sent), 0), nil
}

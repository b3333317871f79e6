package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/schema"
)

// SchemaServer returns what must be known of this server to read its DDL.
func (c *Conn) SchemaServer() (schema.Server, error) {
	grants, err := c.catalogueGrants()
	if err != nil {
		return schema.Server{}, err
	}
	reader, err := c.ReaderConfig()
	if err != nil {
		return schema.Server{}, err
	}
	s := schema.Server{
		MariaDB: c.MariaDB, Version: c.versionNumber(), LowerCase: reader.LowerCase, Charsets: reader.Dialect.Charsets,
		Hides: func(db string) bool { return !grants.seesInto(db) }, Sight: grants.sight(),
	}
	s.ImplicitTimestamps = c.Variables["explicit_defaults_for_timestamp"] == "OFF"
	s.UTF8IsMB4 = c.MariaDB && s.Version >= 100600 && !strings.Contains(c.Variables["old_mode"], "UTF8_IS_UTF8MB3")
	return s, nil
}

// SeesDefinitions reports whether the account has SELECT or REFERENCES on anything outside the server's own databases.
func (c *Conn) SeesDefinitions() (bool, error) {
	g, err := c.catalogueGrants()
	if err != nil {
		return false, err
	}
	sees := g.global.Any("SELECT", "REFERENCES")
	for _, grant := range g.databases {
		sees = sees || !schema.IsSystem(grant.spelt) && grant.privileges.Any("SELECT", "REFERENCES")
	}
	for t, privileges := range g.tables {
		sees = sees || !schema.IsSystem(t.DB) && privileges.Any("SELECT", "REFERENCES")
	}
	return sees, nil
}

func (c *Conn) catalogueGrants() (*Grants, error) {
	if err := c.prepareForCatalogue(); err != nil {
		return nil, err
	}
	return c.Grants()
}

// prepareForCatalogue fixes whatever in the session changes the output of SHOW CREATE TABLE, and keeps it from waiting long for a lock.
func (c *Conn) prepareForCatalogue() error {
	lockWait := max(1, min(int(c.timeout/2/time.Second), 3))
	sql := fmt.Sprintf("SET NAMES utf8mb4, sql_mode = '', sql_quote_show_create = ON, sql_select_limit = 18446744073709551615, "+
		"autocommit = ON, lock_wait_timeout = %d", lockWait)
	if !c.MariaDB && c.versionNumber() >= 80030 {
		sql += ", show_gipk_in_create_table_and_information_schema = ON"
	}
	_, err := c.Query(sql)
	return err
}

// Definitions calls each with every database, and then every table, that the account can see outside the server's own databases.
// A table that is dropped meanwhile is left out, and one that is locked for long is unknown.
func (c *Conn) Definitions(s schema.Server, each func(schema.Change)) error {
	if err := c.prepareForCatalogue(); err != nil {
		return err
	}
	databases, err := c.databases()
	if err != nil {
		return err
	}
	if s.Sight != "" {
		each(schema.Change{Sight: s.Sight})
	}
	for _, db := range databases {
		if !schema.IsSystem(db.Name.DB) {
			db.Partial = s.Hides(db.Name.DB)
			each(db)
		}
	}
	tables, err := c.tables("SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES " +
		"WHERE TABLE_TYPE NOT IN ('VIEW', 'SYSTEM VIEW', 'TEMPORARY')")
	if err != nil {
		return err
	}
	tables = slices.DeleteFunc(tables, func(t Table) bool { return schema.IsSystem(t.DB) })
	if err := c.allowBatches(true); err != nil {
		return err
	}
	r := newCatalogueReader(c, s)
	for len(tables) > 0 {
		answers, err := c.showCreate(tables[:min(len(tables), showBatch)])
		if err != nil {
			return err
		}
		for i, answer := range answers {
			change, err := r.change(schema.Name(tables[i]), answer)
			if err != nil {
				return err
			}
			if !change.Dropped {
				each(change)
			}
		}
		tables = tables[len(answers):]
	}
	return c.allowBatches(false)
}

// Definition reads the definition of one table or database. It is dropped if there is none, and unknown if it is denied or unreadable.
// An error means that the server has failed, or that the table is locked.
func (c *Conn) Definition(s schema.Server, n schema.Name) (schema.Change, error) {
	if err := c.prepareForCatalogue(); err != nil {
		return schema.Change{}, err
	}
	if n.Name == "" {
		return c.database(s, n)
	}
	sql, err := c.Query(showCreateSQL(Table(n)))
	answer := shownTable{err: err}
	switch {
	case err == nil:
		answer.sql = sql[0][1]
	case isServerFailure(err), code(err) == mysql.ER_LOCK_WAIT_TIMEOUT, code(err) == mysql.ER_LOCK_DEADLOCK:
		return schema.Change{}, err
	}
	return newCatalogueReader(c, s).change(n, answer)
}

func (c *Conn) databases() ([]schema.Change, error) {
	rows, err := c.Query("SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME FROM information_schema.SCHEMATA")
	changes := make([]schema.Change, len(rows))
	for i, row := range rows {
		changes[i] = schema.Database(row[0], row[1])
	}
	return changes, err
}

func (c *Conn) database(s schema.Server, n schema.Name) (schema.Change, error) {
	databases, err := c.databases()
	for _, db := range databases {
		if db.Name == n || s.LowerCase != 0 && strings.EqualFold(db.Name.DB, n.DB) {
			return schema.Change{Name: n, Charset: db.Charset}, nil
		}
	}
	if s.Hides != nil && s.Hides(n.DB) {
		return schema.Change{Name: n, Unknown: c.denied(schema.QuoteName(n.DB) + ".*")}, err
	}
	return schema.Change{Name: n, Dropped: true}, err
}

const denial = "the account may not see its definition"

// denied asks for the least grant that will do, which shows no rows.
func (c *Conn) denied(object string) string {
	return fmt.Sprintf("%s: run GRANT REFERENCES ON %s TO %s", denial, object, c.Account)
}

// IsDenied reports whether a definition is unknown for lack of a grant.
func IsDenied(c schema.Change) bool { return strings.HasPrefix(c.Unknown, denial) }

// isServerFailure tells a failure of the server or the connection from a refusal of one statement.
func isServerFailure(err error) bool {
	const connectionKilled, clientIdle = 1927, 4031
	return err != nil && slices.Contains([]uint16{
		0, mysql.ER_SERVER_SHUTDOWN, mysql.ER_QUERY_INTERRUPTED, mysql.ER_USER_LIMIT_REACHED, mysql.ER_OUTOFMEMORY,
		mysql.ER_OUT_OF_RESOURCES, connectionKilled, clientIdle,
	}, code(err))
}

// showBatch is how many tables are asked for in one round trip.
const showBatch = 64

// shownTable is the server's answer to SHOW CREATE TABLE.
type shownTable struct {
	sql string
	err error
}

func quoteTable(t Table) string { return schema.QuoteName(t.DB) + "." + schema.QuoteName(t.Name) }

func showCreateSQL(t Table) string { return "SHOW CREATE TABLE " + quoteTable(t) }

// showCreate asks for several tables at once. The answers end with the first that the server refuses.
func (c *Conn) showCreate(tables []Table) ([]shownTable, error) {
	statements := make([]string, len(tables))
	for i, t := range tables {
		statements[i] = showCreateSQL(t)
	}
	var answers []shownTable
	var failure error
	_, err := c.client.ExecuteMultiple(strings.Join(statements, ";"), func(result *mysql.Result, err error) {
		answer := shownTable{err: err}
		if err == nil {
			sql, err := result.GetString(0, 1)
			answer = shownTable{sql: strings.Clone(sql), err: err}
			result.Close()
		}
		if isServerFailure(answer.err) {
			failure = answer.err
		}
		answers = append(answers, answer)
	})
	if err := errors.Join(err, failure); err != nil {
		return nil, fault.Unreachable(fault.Source, fmt.Errorf("query %s: %w", c.Addr, err))
	}
	return answers, nil
}

// allowBatches lets a query hold several statements, or forbids that again.
func (c *Conn) allowBatches(allow bool) error {
	option := byte(mysql.MYSQL_OPTION_MULTI_STATEMENTS_OFF)
	if allow {
		option = mysql.MYSQL_OPTION_MULTI_STATEMENTS_ON
	}
	c.client.ResetSequence()
	err := c.client.WritePacket([]byte{0, 0, 0, 0, mysql.COM_SET_OPTION, option, 0})
	if err == nil {
		var reply []byte
		reply, err = c.client.ReadPacket()
		if len(reply) > 0 && reply[0] == mysql.ERR_HEADER {
			err = c.client.HandleErrorPacket(reply)
		}
	}
	if err != nil {
		return fault.Unreachable(fault.Source, fmt.Errorf("query %s: %w", c.Addr, err))
	}
	return nil
}

// catalogueReader turns the server's answers into definitions.
type catalogueReader struct {
	conn   *Conn
	server schema.Server
	// searchTime is what is left of the time for finding labels in rows.
	searchTime time.Duration
}

func newCatalogueReader(c *Conn, s schema.Server) *catalogueReader {
	return &catalogueReader{conn: c, server: s, searchTime: 5 * time.Second}
}

func (r *catalogueReader) change(n schema.Name, answer shownTable) (schema.Change, error) {
	switch code(answer.err) {
	case 0:
	case mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR:
		return schema.Change{Name: n, Dropped: true}, nil
	case mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR:
		return schema.Change{Name: n, Unknown: r.conn.denied(quoteTable(Table(n)))}, nil
	default:
		return schema.Change{Name: n, Unknown: "the server cannot show its definition: " + cause(answer.err).Error()}, nil
	}
	if strings.HasPrefix(answer.sql, "CREATE ALGORITHM") { // a view
		return schema.Change{Name: n, Dropped: true}, nil
	}
	t, unreadable := schema.ParseShown(answer.sql, r.server)
	if unreadable != nil {
		return schema.Change{Name: n, Unknown: "SHOW CREATE TABLE cannot be read: " + unreadable.Error()}, nil
	}
	t, err := r.exactLabels(n, t)
	return schema.Change{Name: n, Table: t}, err
}

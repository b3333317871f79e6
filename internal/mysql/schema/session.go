package schema

import "github.com/binlogd/binlogd/internal/mysql/statement"

// Name is a table, or a database if its Name is empty.
type Name = statement.Table

// Server is what must be known of a server to read its DDL.
type Server struct {
	MariaDB bool
	// Version is written as in a versioned comment: 80402 is 8.4.2.
	Version int
	// LowerCase is lower_case_table_names.
	LowerCase int
	// Charsets gives the name of the character set for each collation id.
	Charsets map[uint64]string
	// ImplicitTimestamps is set if explicit_defaults_for_timestamp is off. It stands in where a query event does not say.
	ImplicitTimestamps bool
	// UTF8IsMB4 is set if MariaDB's old_mode makes utf8 mean utf8mb4.
	UTF8IsMB4 bool
	// Hides reports whether the catalogue may leave out tables of a database. If it is nil, none are left out.
	Hides func(db string) bool `json:"-"`
	// Sight differs between grants that show different databases. It is empty if all are shown.
	Sight string
}

func (s Server) is57() bool { return !s.MariaDB && s.Version < 80000 }

// Session is all that a query event says of how its statement ran. With only Server set, it is a session with no modes that speaks UTF-8.
type Session struct {
	Server
	// DB is the default database.
	DB string
	// SQLMode holds the bits of sql_mode.
	SQLMode uint64
	// These are character_set_client, character_set_connection and character_set_server.
	ClientCharset, ConnectionCharset, ServerCharset string
	// Failed is set if the statement was logged with an error, so that it may have done only a part of its work.
	Failed bool
	// ThreadSpecific is set if the statement may have used a temporary table, which hides any other of its name.
	ThreadSpecific bool
	// Filled is set if a CREATE TABLE may stand for one whose text the server has replaced, as it does if a query fills the table.
	Filled bool
	// ServerID is that of the server where the statement first ran.
	ServerID uint32
}

// The bits of sql_mode that change the meaning of DDL.
const (
	modeRealAsFloat        = 1 << 0
	modeANSIQuotes         = 1 << 2
	modeOracle             = 1 << 9
	modeMSSQL              = 1 << 10
	modeMaxDB              = 1 << 12
	modeNoBackslashEscapes = 1 << 20
	// Under any of these the server writes no character set for a table: POSTGRESQL, ORACLE, MSSQL, DB2, MAXDB,
	// NO_TABLE_OPTIONS, MYSQL323, MYSQL40 and ANSI.
	modesWithoutOptions = 0b11111<<8 | 1<<14 | 0b111<<16
)

func (s Session) isStrict() bool {
	const strictTransTables, strictAllTables = 1 << 21, 1 << 22
	return s.SQLMode&(strictTransTables|strictAllTables) != 0
}

// Mode says how the session's statements are split into tokens.
func (s Session) Mode() statement.Mode {
	return statement.Mode{
		ANSIQuotes:         s.SQLMode&modeANSIQuotes != 0,
		Brackets:           s.SQLMode&modeMSSQL != 0 && s.MariaDB,
		NoBackslashEscapes: s.SQLMode&modeNoBackslashEscapes != 0,
		MariaDB:            s.MariaDB,
	}
}

// IsSystem reports whether db is one of the server's own databases, whose definitions are not listed.
func IsSystem(db string) bool {
	return db == "mysql" || db == "sys" || db == "information_schema" || db == "performance_schema"
}

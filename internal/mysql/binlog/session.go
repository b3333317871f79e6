package binlog

import (
	"encoding/binary"

	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// The status variables of a query event, as far as they come before the last that matters.
const (
	statusFlags            = 0
	statusSQLMode          = 1
	statusAutoIncrement    = 3
	statusCharsets         = 4
	statusTimeZone         = 5
	statusCatalog          = 6
	statusTimeNames        = 7
	statusDatabaseCharset  = 8
	statusTablesForUpdate  = 9
	statusDataWritten      = 10
	statusInvoker          = 11
	statusUpdatedDatabases = 12
	statusMicroseconds     = 13
	statusExplicitDefaults = 16
)

// schemaSession returns what the query event e, which q was parsed from, says of how its statement ran.
func (q query) schemaSession(e event, s schema.Server) schema.Session {
	const (
		errorCodeOffset    = 9
		flagThreadSpecific = 0x04
		// MariaDB logs explicit_defaults_for_timestamp among the session's flags, since 10.10.
		optionExplicitDefaults = 1 << 24
	)
	in := schema.Session{
		Server:         s,
		DB:             string(q.db),
		Failed:         binary.LittleEndian.Uint16(e.body[errorCodeOffset:]) != 0,
		ThreadSpecific: e.flags&flagThreadSpecific != 0,
		ServerID:       e.server,
		// MySQL lists the databases that a client's own CREATE TABLE changes. For its own text it lists none.
		Filled: !s.MariaDB,
	}
	r := wire.NewReader(q.status)
	for r.Len() > 0 {
		switch code := r.Byte(); code {
		case statusFlags:
			if explicit := r.Uint(4)&optionExplicitDefaults != 0; s.MariaDB && (explicit || s.Version >= 101000) {
				in.ImplicitTimestamps = !explicit
			}
		case statusSQLMode:
			in.SQLMode = r.Uint(8)
		case statusCharsets:
			in.ClientCharset = s.Charsets[r.Uint(2)]
			in.ConnectionCharset = s.Charsets[r.Uint(2)]
			in.ServerCharset = s.Charsets[r.Uint(2)]
		case statusExplicitDefaults:
			in.ImplicitTimestamps = r.Byte() == 0
		default:
			in.Filled = in.Filled && code != statusUpdatedDatabases
			if !skipStatus(&r, code) {
				return in
			}
		}
	}
	return in
}

// skipStatus passes over the value of a status variable. It reports false if it does not know its size.
func skipStatus(r *wire.Reader, code byte) bool {
	switch code {
	case statusTimeNames, statusDatabaseCharset:
		r.Skip(2)
	case statusMicroseconds:
		r.Skip(3)
	case statusAutoIncrement, statusDataWritten:
		r.Skip(4)
	case statusTablesForUpdate:
		r.Skip(8)
	case statusTimeZone, statusCatalog:
		r.Skip(int(r.Byte()))
	case statusInvoker:
		r.Skip(int(r.Byte())) // the user
		r.Skip(int(r.Byte())) // the host
	case statusUpdatedDatabases:
		const mostListed = 16 // a greater count stands for too many, and no names follow
		for n := r.Byte(); n > 0 && n <= mostListed && r.Len() > 0; {
			if r.Byte() == 0 {
				n--
			}
		}
	default:
		return false
	}
	return true
}

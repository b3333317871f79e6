package definitions

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// tail reads the binlog files of an idle server as they grow.
type tail struct {
	dir, file string
	offset    int64
}

const firstOffset = 4

func newTail(t *testing.T, server *rig.MySQLServer) *tail {
	end := server.End(t)
	return &tail{dir: server.DataDir, file: end.File, offset: int64(end.Offset)}
}

// events returns those that were logged since the last call, without their checksums.
func (l *tail) events(t *testing.T) [][]byte {
	const rotateEvent, rotateOffsetSize = 4, 8
	f, err := os.Open(filepath.Join(l.dir, l.file))
	check(t, err)
	defer f.Close()
	_, err = f.Seek(l.offset, io.SeekStart)
	check(t, err)
	data, err := io.ReadAll(f)
	check(t, err)
	var events [][]byte
	for len(data) >= headerSize {
		size := binary.LittleEndian.Uint32(data[sizeOffset:])
		if int(size) > len(data) {
			break // even an idle MariaDB may be writing a checkpoint
		}
		l.offset += int64(size)
		e := data[:size-checksumSize]
		data = data[size:]
		if e[typeOffset] == rotateEvent {
			l.file = string(e[headerSize+rotateOffsetSize:])
			l.offset = firstOffset
			return append(events, l.events(t)...)
		}
		events = append(events, e)
	}
	return events
}

// parseQuery returns a query event's statement, and the session that it ran in.
func parseQuery(t *testing.T, e []byte, server schema.Server) (string, schema.Session) {
	const threadSpecific = 0x04
	in := schema.Session{Server: server, ThreadSpecific: e[flagsOffset]&threadSpecific != 0}
	r := wire.NewReader(e[headerSize:])
	r.Skip(8) // the thread and the duration
	dbSize := int(r.Byte())
	in.Failed = r.Uint(2) != 0
	readStatus(r.Bytes(int(r.Uint(2))), &in)
	in.DB = string(r.Bytes(dbSize + 1)[:dbSize])
	sql, err := charset.Decode(in.ClientCharset, r.Rest())
	check(t, err)
	return sql, in
}

// readStatus reads a query event's status variables, up to the first that it does not know.
func readStatus(status []byte, in *schema.Session) {
	const (
		flags, sqlMode, charsets, timeZone, catalog, invoker, databases, explicitDefaults = 0, 1, 4, 5, 6, 11, 12, 16
		mariaDBExplicitDefaults                                                           = 1 << 24
	)
	sizes := map[byte]int{3: 4, 7: 2, 8: 2, 9: 8, 10: 4, 13: 3}
	in.ClientCharset = "utf8mb4"
	for r := wire.NewReader(status); r.Len() > 0; {
		switch code := r.Byte(); code {
		case flags:
			if bits := r.Uint(4); in.MariaDB {
				in.ImplicitTimestamps = bits&mariaDBExplicitDefaults == 0
			}
		case sqlMode:
			in.SQLMode = r.Uint(8)
		case charsets:
			in.ClientCharset = in.Charsets[r.Uint(2)]
			in.ConnectionCharset = in.Charsets[r.Uint(2)]
			in.ServerCharset = in.Charsets[r.Uint(2)]
		case timeZone, catalog:
			r.Skip(int(r.Byte()))
		case invoker:
			r.Skip(int(r.Byte()))
			r.Skip(int(r.Byte()))
		case databases:
			n := int(r.Byte())
			if n <= 16 { // a greater number stands for too many to list
				r = wire.NewReader(bytes.SplitN(r.Rest(), []byte{0}, n+1)[n])
			}
		case explicitDefaults:
			in.ImplicitTimestamps = r.Byte() == 0
		default:
			if sizes[code] == 0 {
				return
			}
			r.Skip(sizes[code])
		}
	}
}

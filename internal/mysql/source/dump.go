package source

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// ErrRefused means that the server will not, or can no longer, send its binlog from the position.
var ErrRefused = errors.New("cannot send its binlog")

// errEnd is the server's word that it will send no more, which a lost connection does not give.
var errEnd = errors.New("the server has ended it")

// Replica is how binlogd presents itself to the server.
type Replica struct {
	ServerID uint32
	Host     string
}

// ReplicaHost is the host that an environment registers with at the source. By
// it, the environment's own earlier connection is told from a stranger's.
func ReplicaHost(env string) string {
	host := "binlogd-" + env
	return host[:min(len(host), 60)] // MariaDB takes no more
}

// heartbeatPeriod is how often a server with nothing to send says so. It is short, because a run on an idle source
// counts as streaming only from the first heartbeat.
func heartbeatPeriod(timeout time.Duration) time.Duration {
	return min(timeout/4, 100*time.Millisecond)
}

// Dump asks for the binlog from pos on. After it, only Close may be called on c.
func (c *Conn) Dump(as Replica, pos position.Position) (*Dump, error) {
	files, err := c.Files()
	if err != nil {
		return nil, c.dumpError(err)
	}
	seek, err := c.locate(pos, files)
	if err != nil {
		return nil, err
	}
	from := c.dumpFrom(pos)
	if _, err := c.Query(c.dumpSettings(from, true)); err != nil {
		return nil, err
	}
	if c.MariaDB {
		if err := c.evictStalled(as.ServerID); err != nil {
			return nil, err
		}
	}
	err = c.register(as)
	start := position.Place{Offset: fileStart}
	if pos.ByFile() {
		start = dumpStart(from)
	} else if seek && !c.MariaDB {
		start = position.Place{File: pos.Place.File, Offset: max(pos.Place.Offset, fileStart)}
	}
	if err == nil {
		err = c.requestDump(as.ServerID, from, start)
	}
	if err != nil {
		return nil, c.dumpError(err)
	}
	if c.MariaDB {
		c.socket.grace = scanTime(files)
	}
	return c.newDump(), nil
}

// safeToRegister is false for MySQL before 8.0.20, which takes a connection off its list of replicas only when its dump ends.
// One that breaks before it has asked for a dump stays there after it is freed, and the next SHOW SLAVE HOSTS can crash the server.
func (s Server) safeToRegister() bool { return s.MariaDB || s.versionNumber() >= 80020 }

// register puts the connection in the server's list of replicas, where that is safe. A dump does not need it.
func (c *Conn) register(as Replica) error {
	if !c.safeToRegister() {
		return nil
	}
	body := binary.LittleEndian.AppendUint32(nil, as.ServerID)
	body = append(append(body, byte(len(as.Host))), as.Host...)
	body = append(body, make([]byte, 1+1+2+4+4)...) // no user, password, port, rank or source id
	if err := c.command(mysql.COM_REGISTER_SLAVE, body); err != nil {
		return err
	}
	_, err := c.client.ReadOKPacket()
	return err
}

// CheckDump returns why Dump would be refused, as far as that shows without displacing a replica.
// After it, only Close may be called on c.
func (c *Conn) CheckDump(pos position.Position) error {
	files, err := c.Files()
	if err != nil {
		return c.dumpError(err)
	}
	if _, err := c.locate(pos, files); err != nil {
		return err
	}
	if !c.MariaDB {
		return nil // Problems has tried the grants
	}
	end, err := c.binlogEnd()
	if err != nil {
		return err
	}
	if end.Size > maxRequestOffset {
		end.Size = fileStart
	}
	if err := c.requestFile(end.Name, end.Size); err != nil {
		return c.dumpError(err)
	}
	// Reading to the end spares the server an aborted connection, and an idle one sends no more than this.
	const opening = 4
	dump := c.newDump()
	for i := 0; i < opening && err == nil; i++ {
		_, _, err = dump.Next()
	}
	if errors.Is(err, errEnd) {
		return nil
	}
	return err
}

// scanTime is how long a slow disk may take to read one of files. MariaDB reads
// from a file's start up to the position, and unlike MySQL sends no heartbeat meanwhile.
func scanTime(files []File) time.Duration {
	const bytesPerSecond = 20 << 20
	var largest uint64
	for _, f := range files {
		largest = max(largest, f.Size)
	}
	return time.Duration(largest/bytesPerSecond) * time.Second
}

// endsScan reports whether an event shows that MariaDB has found the position.
func endsScan(event []byte) bool {
	const kindAt, heartbeat, mariaGTID = 4, 27, 162
	return len(event) > kindAt && (event[kindAt] == heartbeat || event[kindAt] == mariaGTID)
}

func (c *Conn) newDump() *Dump {
	return &Dump{conn: c, in: bufio.NewReaderSize(c.client.Conn.Conn, readBuffer)}
}

// With NATS slow, binlogd stops reading; the server is to wait rather than hang up.
// A checksum of NONE says that checksums are understood, and that the first event is to have none.
const dumpSession = "SET SESSION net_write_timeout = 3600, @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE'"

// fileStart is the offset of a file's first event.
const fileStart = gtid.FileStart

// dumpSettings prepares for a dump after from. If strict is set, MariaDB refuses a GTID that its binlog lacks.
func (c *Conn) dumpSettings(from gtid.Set, strict bool) string {
	period := heartbeatPeriod(c.timeout).Nanoseconds()
	settings := dumpSession + fmt.Sprintf(", @master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d", period)
	if c.MariaDB {
		return settings + fmt.Sprintf(", @mariadb_slave_capability = 4, @slave_gtid_strict_mode = %t, @slave_connect_state = '%s'", strict, from)
	}
	// With a UUID of its own, this connection evicts no other that has its server-id.
	return settings + fmt.Sprintf(", @slave_uuid = '%[1]s', @replica_uuid = '%[1]s'", uuid.NewString())
}

// anonymous is the server-id of a look at the binlog. It displaces no replica, and its dump stops at the binlog's end.
const anonymous = 0

func dumpFlags(serverID uint32) uint16 {
	const nonBlocking = 1
	if serverID == anonymous {
		return nonBlocking
	}
	return 0
}

// requestDump asks for the transactions that are not in from. MariaDB has that from dumpSettings, and in the
// File flavour start says it.
func (c *Conn) requestDump(serverID uint32, from gtid.Set, start position.Place) error {
	if c.Flavour != gtid.MySQL {
		return c.requestPlace(serverID, start)
	}
	set, err := mysql.ParseMysqlGTIDSet(from.String())
	if err != nil {
		return err
	}
	le, encoded := binary.LittleEndian, set.Encode()
	body := le.AppendUint32(le.AppendUint16(nil, dumpFlags(serverID)), serverID)
	body = le.AppendUint64(append(le.AppendUint32(body, uint32(len(start.File))), start.File...), start.Offset)
	return c.command(mysql.COM_BINLOG_DUMP_GTID, append(le.AppendUint32(body, uint32(len(encoded))), encoded...))
}

// maxRequestOffset is the highest offset that a dump can be asked to start at.
const maxRequestOffset = math.MaxUint32

func (c *Conn) requestPlace(serverID uint32, start position.Place) error {
	if start.Offset > maxRequestOffset {
		return fmt.Errorf("a dump cannot start at %s:%d, which is past 4 GiB", start.File, start.Offset)
	}
	le := binary.LittleEndian
	body := le.AppendUint32(le.AppendUint16(le.AppendUint32(nil, uint32(start.Offset)), dumpFlags(serverID)), serverID)
	return c.command(mysql.COM_BINLOG_DUMP, append(body, start.File...))
}

// requestFile asks for the binlog from an offset up to its present end.
func (c *Conn) requestFile(file string, offset uint64) error {
	if _, err := c.Query(dumpSession + ", @mariadb_slave_capability = 4"); err != nil {
		return err
	}
	return c.requestPlace(anonymous, position.Place{File: file, Offset: offset})
}

// requestOnly asks for the binlog up to its present end, with all before g left out.
func (c *Conn) requestOnly(g gtid.GTID) error {
	var only gtid.Set
	only.Add(g)
	from := c.history().Minus(only)
	if g.Flavour == gtid.MariaDB {
		from = c.history().Without(g.Origin)
		if g.Seq > 1 {
			// Whoever wrote the one before, MariaDB starts at this server's first with a higher number.
			from.Add(gtid.GTID{Flavour: gtid.MariaDB, Origin: g.Origin, Server: g.Server, Seq: g.Seq - 1})
		}
		files, err := c.Files()
		if err != nil {
			return err
		}
		c.socket.grace = scanTime(files)
	}
	if _, err := c.Query(c.dumpSettings(from, false)); err != nil {
		return err
	}
	return c.requestDump(anonymous, from, position.Place{Offset: fileStart})
}

func (c *Conn) command(command byte, body []byte) error {
	c.client.ResetSequence()
	return c.client.WritePacket(append([]byte{0, 0, 0, 0, command}, body...))
}

// locate checks pos.Place against the server's files, and reports whether the
// dump can start right there instead of scanning up to a gigabyte to find it.
func (s Server) locate(pos position.Position, files []File) (seek bool, err error) {
	place := pos.Place
	if place.Server != s.Identity || len(files) == 0 || pos.ByFile() {
		return false, nil
	}
	i := slices.IndexFunc(files, func(f File) bool { return f.Name == place.File })
	if precedes(files[len(files)-1].Name, place.File) || i >= 0 && files[i].Size < place.Offset {
		return false, fault.Local(s.wasReset(place)) // a clone has its original's identity
	}
	// In a larger file the stored offset may lack its high bits, since events give only the low 32.
	return i >= 0 && files[i].Size < maxRequestOffset && !pos.Rereads(), nil
}

// VerifyStart checks the first file that a dump from pos sends against the one last read.
func (s Server) VerifyStart(pos position.Position, first position.Place) error {
	last := pos.Place
	if last.Server != s.Identity {
		return nil
	}
	if pos.ByFile() {
		if first.File == last.File && first.Created != last.Created {
			return s.otherBinlog(pos, "its "+last.File+" was begun at another time")
		}
		return nil
	}
	if first.File == last.File && first.Created != last.Created || precedes(first.File, last.File) && !pos.Rereads() {
		return s.wasReset(last)
	}
	return nil
}

func (s Server) wasReset(place position.Place) error {
	return fault.Halt(fault.Source, "source %s no longer has the binlog that was read up to %s:%d: it was reset or restored from a backup, "+
		"so its GTIDs may name other transactions now. To accept that, %s", s.Addr, place.File, place.Offset, Remedy)
}

// precedes reports whether a is an earlier file of the same binlog as b.
func precedes(a, b string) bool {
	split := func(name string) (string, int) {
		dot := strings.LastIndexByte(name, '.')
		n, _ := strconv.Atoi(name[dot+1:])
		return name[:dot+1], n
	}
	baseA, numberA := split(a)
	baseB, numberB := split(b)
	return baseA == baseB && numberA < numberB
}

const codeSameServerID = 4052 // MariaDB

func (c *Conn) dumpError(err error) error {
	switch code(err) {
	case mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
		return fault.Local(fault.Halt(fault.Source, "%s", c.Describe(c.grantsProblem())))
	case mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		if halt := c.modeError(err); halt != nil {
			return halt
		}
		return fault.In(fault.Source, fmt.Errorf("source %s %w: %w", c.Addr, ErrRefused, cause(err)))
	case codeSameServerID:
		return fault.In(fault.Source, fmt.Errorf("source %s has let another replica with this server-id take its place; "+
			"if this recurs, set source.server_id to a free one", c.Addr))
	}
	return fault.Unreachable(fault.Source, fmt.Errorf("read the binlog of %s: %w", c.Addr, err))
}

package source

// A MySQL whose gtid_mode is not ON is read by file and offset. Those mean something only on that one server.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
)

// errOtherServer marks a server whose offsets are not those of the position.
var errOtherServer = errors.New("is another server than the one that was read")

// gtidSets holds a MySQL's GTIDs while its Server speaks of files.
type gtidSets struct{ executed, logged, purged gtid.Set }

// LacksGTIDs reports whether the server can be read only by file and offset.
func (s Server) LacksGTIDs() bool {
	mode := s.Variables["gtid_mode"]
	return !s.MariaDB && mode != "" && mode != "ON"
}

// Use makes the connection name transactions as a position of a flavour does, if the server can.
// Without it, that is by GTIDs unless the server lacks them.
func (c *Conn) Use(flavour gtid.Flavour) error {
	switch {
	case c.MariaDB, (flavour == gtid.File) == (c.Flavour == gtid.File):
		return nil
	case flavour == gtid.File:
		return c.inspectFiles()
	}
	c.Flavour = gtid.MySQL
	c.Executed, c.Logged, c.Purged = c.gtids.executed, c.gtids.logged, c.gtids.purged
	return nil
}

func (c *Conn) inspectFiles() error {
	c.Flavour = gtid.File
	c.gtids = gtidSets{executed: c.Executed, logged: c.Logged, purged: c.Purged}
	c.Executed, c.Logged, c.Purged = gtid.Set{}, gtid.Set{}, gtid.Set{}
	files, err := c.Files()
	if code(err) == mysql.ER_NO_BINARY_LOGGING || code(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR {
		return nil // Problems has more to say than this error
	}
	if err != nil {
		return err
	}
	end, err := c.binlogEnd()
	if err != nil {
		return err
	}
	last, err := gtid.ParseLogFile(end.Name)
	if err != nil {
		return fault.Halt(fault.Source, "source %s: %w", c.Addr, err)
	}
	// Files from before a change of log_bin have numbers of their own.
	first := last
	for _, f := range files {
		if log, err := gtid.ParseLogFile(f.Name); err == nil && log.Base == last.Base && log.Number < first.Number {
			first = log
		}
	}
	c.files = files
	c.Executed, c.Logged, c.Purged = last.Before(end.Size), last.Before(end.Size), first.Before(gtid.FileStart)
	return nil
}

// file returns one of the files that the server had when it was inspected.
func (s Server) file(name string) (File, bool) {
	i := slices.IndexFunc(s.files, func(f File) bool { return f.Name == name })
	if i < 0 {
		return File{}, false
	}
	return s.files[i], true
}

// continuesByFile is continues for a position of the File flavour.
func (s Server) continuesByFile(pos position.Position) error {
	if s.Flavour != gtid.File || s.Identity != pos.Place.Server {
		return fault.Halt(fault.Source, "source %s %w up to %s, and without GTIDs an offset means nothing on another. "+
			"Point source.url at that server, or %s", s.Addr, errOtherServer, pos.Done, remedyByTime(pos))
	}
	touched := pos.Touched()
	log, offset := touched.Place()
	file, kept := s.file(log.String())
	if !s.Logged.Covers(touched) || kept && (file.Size < offset || file.Size == offset && touched.Contains(log.Transaction(offset))) {
		return s.otherBinlog(pos, "its binlog does not reach that far")
	}
	if from := pos.From(); !from.Covers(s.Purged) {
		log, offset := from.Place()
		return fault.Halt(fault.Source, "source %s has purged %s, which was needed from offset %d on; its binlog begins at %s. "+
			"Without GTIDs nothing shows whether changes were lost with it. Go on with `binlogd position set earliest`, and unless you know "+
			"that there were none, reload consumers' copies of the data with `binlogd snapshot`", s.Addr, log, offset, s.Purged)
	}
	return nil
}

// otherBinlog is the halt for a server that has the identity of the one that was read, and not its binlog.
func (s Server) otherBinlog(pos position.Position, how string) error {
	return fault.Halt(fault.Source, "source %s no longer has the binlog that was read up to %s: %s. It was reset or restored from a backup, "+
		"or has lost the end of its binlog in a crash. To accept that, %s", s.Addr, pos.Done, how, remedyByTime(pos))
}

// remedyByTime is the way on from a position whose offsets are of no use.
func remedyByTime(pos position.Position) string {
	const rest = "That publishes again, under new ids, what this server has logged from then on. Give an earlier time if it applied " +
		"transactions out of order, or if a replica was read and was written to while it was behind. " +
		"If it lacks changes that were published, reload consumers' copies of the data with `binlogd snapshot`"
	last := readUntil(pos.Witnesses)
	if last.IsZero() {
		return "go on by time with `binlogd position set TIME`, from the time that `binlogd position` shows, " +
			"or from before it fell behind if a replica was read. " + rest
	}
	return fmt.Sprintf("go on by time with `binlogd position set %s`, the second up to which all was read. %s",
		last.UTC().Format(time.RFC3339), rest)
}

// readUntil returns the time up to which the changes of the data's origin were read, or the zero time if none was published.
// A replica also logs its own grants and maintenance, and their times say nothing of how far it has got.
func readUntil(read []position.Witness) time.Time {
	published := slices.IndexFunc(read, func(w position.Witness) bool { return !w.Quiet })
	if published < 0 {
		return time.Time{}
	}
	var last time.Time
	for _, w := range read {
		if w.ServerID == read[published].ServerID {
			last = latest(last, w.Time())
		}
	}
	return last
}

// needsGTIDs halts for a position of GTIDs on a server that has switched them off.
func (s Server) needsGTIDs(pos position.Position) error {
	if pos.ByFile() || !s.LacksGTIDs() {
		return nil
	}
	byFile := "go on by file and offset with `binlogd position set TIME`, from the time that `binlogd position` shows"
	if place := pos.Place; place.Server == s.Identity && !pos.Rereads() {
		byFile = fmt.Sprintf("go on by file and offset with `binlogd position set %s:%d`, where the last record was written",
			place.File, max(place.Offset, gtid.FileStart))
	}
	// Finding the place reads transactions that have GTIDs, and under OFF the server refuses to send those.
	if s.Variables["gtid_mode"] == "OFF" {
		byFile = "run SET GLOBAL gtid_mode = OFF_PERMISSIVE; there, and " + byFile
	}
	return fault.Halt(fault.Source, "source %s: gtid_mode is %s, not ON, and this environment's position is a GTID set. "+
		"If every transaction since has a GTID, set gtid_mode to ON again. Otherwise %s; that can repeat the last transactions",
		s.Addr, s.Variables["gtid_mode"], byFile)
}

// errWrongMode marks a refusal to send a transaction that was logged under another gtid_mode than the present one.
var errWrongMode = errors.New("does not send transactions")

// modeError explains such a refusal, and returns nil for any other. MySQL gives them all one code.
func (s Server) modeError(refusal error) error {
	const text = "source %s %w that were logged %s GTIDs while its gtid_mode is %s. Run SET GLOBAL gtid_mode = %[4]s_PERMISSIVE; there, " +
		"and set it to %[4]s again once `binlogd position` is past them. Nothing is lost while their binlog files are kept"
	switch {
	case strings.Contains(refusal.Error(), "anonymous transaction when @@GLOBAL.GTID_MODE = ON"):
		return fault.Halt(fault.Source, text, s.Addr, errWrongMode, "without", "ON")
	case strings.Contains(refusal.Error(), "anonymous transaction when AUTO_POSITION = 1"):
		return fault.Halt(fault.Source, "source %s %w that were logged without GTIDs to a reader that goes by GTIDs. "+
			"To have them, set gtid_mode to ON_PERMISSIVE there if it is ON; at its next try, binlogd says how to go on by file and offset. "+
			"To do without them, %s", s.Addr, errWrongMode, Remedy)
	case strings.Contains(refusal.Error(), "cannot start in AUTO_POSITION mode"):
		return fault.Halt(fault.Source, "source %s %w by GTID, since its gtid_mode has left ON; at its next try, binlogd says how to go on",
			s.Addr, errWrongMode)
	case strings.Contains(refusal.Error(), "GTID-transaction when @@GLOBAL.GTID_MODE = OFF"):
		return fault.Halt(fault.Source, text, s.Addr, errWrongMode, "with", "OFF")
	}
	return nil
}

// dumpStart returns where to ask for the binlog that follows from. Past 4 GiB that is the start of the file,
// and the reader passes over what it does not need.
func dumpStart(from gtid.Set) position.Place {
	log, offset := from.Place()
	if offset > maxRequestOffset {
		offset = fileStart
	}
	return position.Place{File: log.String(), Offset: offset}
}

// created returns when one of the server's files was begun, in Unix seconds.
func (s Server) created(ctx context.Context, cfg config.Source, file string) (seconds uint32, err error) {
	err = s.scanFile(ctx, cfg, file, func(_ *binlog.Scanner, created time.Time, _ gtid.Set) error {
		seconds = uint32(created.Unix())
		return nil
	})
	return seconds, err
}

// recogniseByFile is Recognise for a position of the File flavour.
func (s search) recogniseByFile(ctx context.Context, pos position.Position) ([]position.Witness, error) {
	if _, kept := s.server.file(pos.Place.File); kept {
		created, err := s.server.created(ctx, s.cfg, pos.Place.File)
		if err != nil {
			return nil, err
		}
		if created != pos.Place.Created {
			return nil, s.server.otherBinlog(pos, "its "+pos.Place.File+" was begun at another time")
		}
	}
	for _, w := range pos.LatestWitnesses() {
		log, offset := w.GTID.Place()
		if !s.server.keeps(w.GTID) || offset > maxRequestOffset {
			continue
		}
		found, err := s.read(ctx, w.GTID, true, func(c *Conn) error { return c.requestFile(log.String(), offset) })
		switch {
		case errors.Is(err, errPurged), errors.Is(err, errWrongMode): // no evidence either way
		case errors.Is(err, errNotLogged), errors.Is(err, ErrRefused), err == nil && w.Contradicts(found.Fingerprint):
			return nil, s.server.otherBinlog(pos, "the transaction at "+w.GTID.String()+" is not the one that was read")
		case err != nil:
			return nil, fault.In(fault.Source, fmt.Errorf("look up transaction %s: %w", w.GTID, err))
		}
	}
	return slices.Clone(pos.Witnesses), nil
}

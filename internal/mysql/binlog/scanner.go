package binlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/internal/position"
)

// Scanner reads only where a binlog's files and transactions begin, so no change can halt it.
type Scanner struct {
	events      Events
	flavour     gtid.Flavour
	cursor      cursor
	checksummed bool
	origins     origins
	// place is where the last transaction begins, and firstEvent is its first event, without the body.
	place             position.Place
	firstEvent        event
	transactionHeader transactionHeader
}

// NewScanner reads events, which begin with a file. It names transactions as a Reader does from a position of flavour.
func NewScanner(events Events, flavour gtid.Flavour) *Scanner {
	return &Scanner{events: events, flavour: flavour}
}

// File reads the head of a file: when it was created, and all that was logged before it.
func (s *Scanner) File() (created time.Time, before gtid.Set, err error) {
	for {
		e, err := s.next()
		if err != nil {
			return created, before, err
		}
		switch e.kind {
		case formatEvent:
			created = time.Unix(int64(e.seconds), 0)
		case previousEvent:
			if s.flavour == gtid.File {
				first, err := s.cursor.transaction(gtid.FileStart)
				return created, first.Before(), err
			}
			set, err := mysql.DecodeMysqlGTIDSet(e.body)
			if err != nil {
				return created, before, fmt.Errorf("read the GTIDs at the head of a file: %w", err)
			}
			before, err = gtid.Parse(set.String())
			return created, before, err
		case gtidListEvent:
			before, err = parseGTIDList(e)
			return created, before, err
		}
	}
}

// parseGTIDList relies on MariaDB, which lists a domain's latest GTID last.
func parseGTIDList(e event) (set gtid.Set, err error) {
	const countBits, entrySize = 1<<28 - 1, 4 + 4 + 8
	r := wire.NewReader(e.body)
	list := r.Bytes(int(r.Uint(4)&countBits) * entrySize)
	if r.Err() != nil {
		return set, errTruncated
	}
	for le := binary.LittleEndian; len(list) > 0; list = list[entrySize:] {
		set.Add(gtid.GTID{Flavour: gtid.MariaDB, Origin: fmt.Sprint(le.Uint32(list)), Server: le.Uint32(list[4:]), Seq: le.Uint64(list[8:])})
	}
	return set, nil
}

// Transaction returns the next one's GTID and commit time.
func (s *Scanner) Transaction() (gtid.GTID, time.Time, error) {
	for {
		e, err := s.next()
		if err != nil {
			return gtid.GTID{}, time.Time{}, err
		}
		if opens(e.kind) {
			err = s.begin(e)
			return s.transactionHeader.gtid, s.transactionHeader.time, err
		}
	}
}

func opens(kind byte) bool {
	return kind == gtidEvent || kind == anonymousEvent || kind == taggedGTIDEvent || kind == mariaGTIDEvent
}

// begin takes the event that opens a transaction.
func (s *Scanner) begin(e event) (err error) {
	s.transactionHeader, err = parseTransactionHeader(e, &s.origins)
	e.body = nil
	s.firstEvent = e
	s.place.Offset = uint64(e.end - e.size) // only a hint, so the low bits will do
	switch {
	case err != nil:
	case s.flavour == gtid.File:
		s.transactionHeader.gtid, err = s.cursor.transaction(s.cursor.start)
	case e.kind == anonymousEvent:
		err = errNoGTID
	}
	return err
}

// ErrNoBoundary means that an offset lies inside an event.
var ErrNoBoundary = errors.New("the offset is inside an event")

// Seek reads on from the head of a file to an offset, and adds to done the transactions that end by then. It returns
// the offset itself if that lies between transactions, and otherwise, also with [ErrNoBoundary], where the last
// one before it begins. isEnd tells the error by which the events end.
func (s *Scanner) Seek(offset uint64, done *gtid.Set, isEnd func(error) bool) (uint64, error) {
	// A format event's end is a boundary too, and File has read past that.
	if offset == gtid.FileStart || offset == s.cursor.start {
		return offset, nil
	}
	var open gtid.GTID
	begins := uint64(gtid.FileStart)
	for {
		before := s.cursor
		e, err := s.next()
		if err != nil && !isEnd(err) {
			return 0, err
		}
		fileEnds := err != nil || s.cursor.file != before.file
		between := fileEnds || betweenTransactions(e.kind)
		if between && !open.IsZero() {
			done.Add(open)
			open = gtid.GTID{}
		}
		// A file's size takes in the event that names the next file.
		atSize := fileEnds && e.inFile() && offset == before.end+uint64(e.size)
		switch found := offset == before.end || atSize || !fileEnds && offset == s.cursor.start; {
		case found && opens(e.kind):
			return offset, s.begin(e)
		case found && between:
			return offset, nil
		case found:
			return begins, nil
		case fileEnds || offset < s.cursor.start:
			return begins, ErrNoBoundary
		case opens(e.kind):
			if err := s.begin(e); err != nil {
				return 0, err
			}
			open, begins = s.transactionHeader.gtid, s.cursor.start
		}
	}
}

// Opened returns the transaction that begins where Seek has stopped, if one does.
func (s *Scanner) Opened() gtid.GTID { return s.transactionHeader.gtid }

// Witness reads on to describe the transaction that was last returned. The
// Scanner is of no use afterwards. With an error, the witness covers the events before it.
func (s *Scanner) Witness(prints Fingerprints) (position.Witness, error) {
	w := position.Witness{GTID: s.transactionHeader.gtid, At: s.place}
	f := fingerprinter{Fingerprints: prints}
	f.begin(s.firstEvent, s.transactionHeader)
	var err error
	for err == nil && !f.complete() {
		var e event
		e, err = s.next()
		if opens(e.kind) || e.kind == xidEvent {
			break
		}
		f.add(e)
	}
	w.Fingerprint = f.sum()
	return w, err
}

func (s *Scanner) next() (event, error) {
	start, rest, err := s.events.Next()
	if err != nil {
		return event{}, err
	}
	if rest != nil && start[4] == previousEvent {
		e, err := parseLong(start, rest, s.checksummed)
		s.cursor.pass(e)
		return e, err
	}
	// No other long event matters here.
	e, err := parseEvent(start, s.checksummed && rest == nil)
	s.cursor.pass(e)
	switch {
	case err != nil:
	case e.kind == rotateEvent && len(e.body) > 8:
		s.place = position.Place{File: string(e.body[8:])}
	case e.kind == formatEvent:
		s.place.Created = e.seconds
		s.checksummed, err = hasChecksums(e)
	}
	return e, err
}

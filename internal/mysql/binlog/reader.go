package binlog

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
)

// Events is a server's binlog.
type Events interface {
	// Next returns an event with its header and checksum, and a nil rest. Of a long one it
	// returns the start, and a reader of the rest with all of the checksum.
	// start is valid until either is used again.
	Next() (start []byte, rest io.Reader, err error)
}

// Config says how to read a binlog.
type Config struct {
	Dialect row.Dialect
	Tables  filter.Filter
	// LowerCase is the server's lower_case_table_names.
	LowerCase int
	// Start is the position whose From the events follow.
	Start    position.Position
	SpoolDir string
	// Fingerprints says what the steps' witnesses may cover.
	Fingerprints Fingerprints

	// Follower and Definer may be nil. Schema is for the Follower.
	Follower Follower
	Definer  Definer
	Schema   schema.Server
	// NativeTypes makes the reader find out which columns have MariaDB's native types.
	NativeTypes bool
	// OnlyStatements makes a reader that passes over all changes, and halts on none.
	OnlyStatements bool
	// OnChange, unless it is nil, is told by such a reader of each table that a transaction changes. A zero one is any.
	OnChange func(gtid.GTID, statement.Table)
	// Cascades makes the reader keep the changes of the tables that the Definer counts as parents.
	Cascades bool
	// Skips, unless it is nil, reports whether a transaction is to be passed over, whatever it holds.
	Skips func(gtid.GTID) bool
	// Tolerant makes a reader that goes on after a transaction whose changes it cannot have, and says why in the step.
	Tolerant bool
}

// Kind says what a Step is.
type Kind uint8

// The kinds of step.
const (
	// Finished is the end of a transaction. One that was rolled back has no changes.
	Finished Kind = iota + 1
	// Prepared is the first half of an XA transaction, whose changes come with its commit.
	Prepared
	// Settled means that an earlier run has published an XA transaction's outcome.
	Settled
	// Reopened is the first half of an XA transaction that an earlier run read, and did not list.
	Reopened
	// SearchEnded means that no more Reopened steps will follow.
	SearchEnded
	// Heartbeat means that the server is alive and has nothing to send.
	Heartbeat
	// NewFile is the start of a binlog file.
	NewFile
)

// Step is one advance through the binlog.
type Step struct {
	Kind Kind
	GTID gtid.GTID
	Time time.Time // of the commit
	// ServerID and Thread are where the transaction first ran. MariaDB logs no thread with rows.
	ServerID, Thread uint32
	// XID is the XA transaction that was prepared, or that this one settles.
	XID string
	// Before holds the transactions that precede a Prepared or Reopened one. It is set only until SearchEnded.
	Before *gtid.Set
	// Orphan marks the commit of an XA transaction that was prepared before the
	// environment's first position, so that its rows are unknown.
	Orphan bool
	// Unlogged is an unselected table, outside the system schemas, that was changed in statement format.
	Unlogged statement.Table
	// Skipped means that Config.Skips has asked to pass over the transaction. Its changes must not be used.
	Skipped bool
	// Fault is why a Tolerant reader cannot have the transaction's changes.
	Fault error
	// Changed holds the tables that the transaction changes, selected or not, if it is Skipped or the reader is Tolerant.
	// A zero one is any.
	Changed map[statement.Table]bool
	// Place is where the step ends. Its Server is not filled in.
	Place position.Place
	// Witness describes a Finished or Prepared transaction. Its Server is not filled in either.
	Witness position.Witness
	changes *spool
}

// Statements lists the step's DDL, which precedes its rows.
func (s *Step) Statements() []Statement { return s.changes.statements }

// Rows yields the step's rows events.
func (s *Step) Rows() iter.Seq2[Rows, error] { return s.changes.rows((*spillBuffer).reader) }

// RowsAgain is Rows, and may be used inside a loop over that.
func (s *Step) RowsAgain() iter.Seq2[Rows, error] { return s.changes.rows((*spillBuffer).secondReader) }

// Opaque lists the unselected tables that the step has changed in ways that cannot be read, and that may have cascaded.
func (s *Step) Opaque() []statement.Table { return s.changes.opaque }

// Reader assembles steps.
type Reader struct {
	events Events
	cfg    Config

	// byFile is set if the position is of the File flavour. cursor then takes the place of offsets.
	byFile bool
	cursor cursor

	began         bool
	checksummed   bool
	place         position.Place
	offsets       offsets
	lastHeartbeat position.Place // what the last heartbeat named
	origins       origins
	payload       payload
	tables        tableCache
	// parents compiles the unselected tables whose changes can cascade to selected ones.
	parents  tableCache
	inflated []byte

	txn         transaction
	fingerprint fingerprinter
	spool       spool
	prepared    map[string]preparedXA // by XID
	// reread holds the finished transactions that the server sends again
	// because an XA transaction was prepared before them.
	reread rereading
	step   Step
}

// NewReader reads events. Close it to free its temporary files.
func NewReader(events Events, cfg Config) *Reader {
	if cfg.LowerCase != 0 {
		cfg.Tables = cfg.Tables.Fold()
	}
	return &Reader{
		events: events, cfg: cfg, byFile: cfg.Start.ByFile(),
		tables:      tableCache{dialect: cfg.Dialect, filter: cfg.Tables, native: cfg.NativeTypes},
		spool:       spool{dir: cfg.SpoolDir},
		fingerprint: fingerprinter{Fingerprints: cfg.Fingerprints},
		prepared:    map[string]preparedXA{},
		reread:      newRereading(cfg.Start),
	}
}

// Close drops whatever is held back.
func (r *Reader) Close() {
	r.release()
	r.spool.reset()
	for _, p := range r.prepared {
		p.changes.reset()
	}
}

func (r *Reader) release() {
	if r.step.changes != nil {
		r.step.changes.reset()
	}
	r.step = Step{}
}

// Next returns the next step, which is valid until the next call. An error
// that does not come from the events is a halt.
func (r *Reader) Next() (*Step, error) {
	r.release()
	for r.step.Kind == 0 {
		// The first step is always a new file.
		if r.began && r.txn.gtid.IsZero() && r.searchEnds() {
			r.step.Kind = SearchEnded
			break
		}
		e, err := r.nextEvent()
		if err == nil {
			err = r.handle(e)
		}
		if err != nil {
			return nil, Halt(r.txn.gtid, err)
		}
	}
	r.step.Place = r.place
	return &r.step, nil
}

// Halt makes a halt of a failure to understand transaction g, which may be
// zero, and names the way past it. An error that is already marked stays as it is.
func Halt(g gtid.GTID, err error) error {
	switch {
	case fault.Of(err).Component != "":
		return err
	case g.IsZero():
		// No GTID leads past an event that has none: the server sends it with the rest of its file.
		return fault.Halt(fault.Decode, "binlog: %w. To go on without the changes up to now, "+
			"run FLUSH BINARY LOGS on the source and then `binlogd position set latest`", err)
	}
	marks, many := fault.Of(err), ""
	if marks.Cause != "" {
		many = ". If there may be more like it, `binlogd position skip --all` lists them, and asks before it skips them"
	}
	err = fmt.Errorf("transaction %s: %w. To go on without this transaction's changes, run `binlogd position skip %[1]s`%[3]s", g, err, many)
	return &fault.Error{Component: fault.Decode, Halt: true, Local: marks.Local, Transaction: g, Cause: marks.Cause, Err: err}
}

func (r *Reader) nextEvent() (event, error) {
	if r.payload.active {
		if e, ok, err := r.payload.next(); ok || err != nil {
			return e, err
		}
	}
	if r.byFile {
		return r.receiveUnread()
	}
	e, err := r.receive()
	r.offsets.pass(e)
	return e, err
}

// receive returns the next event that the server sends.
func (r *Reader) receive() (event, error) {
	start, rest, err := r.events.Next()
	if err != nil {
		return event{}, err
	}
	return r.parse(start, rest)
}

func (r *Reader) parse(start []byte, rest io.Reader) (event, error) {
	if rest == nil {
		return parseEvent(start, r.checksummed)
	}
	// A compressed transaction is one event however large, so it is inflated as it arrives.
	e, err := parseEvent(start, false)
	if err == nil && e.kind == payloadEvent {
		e.rest = newLongBody(start, rest, r.checksummed)
		return e, nil
	}
	return parseLong(start, rest, r.checksummed)
}

func (r *Reader) handle(e event) error {
	r.fingerprint.add(e)
	switch e.kind {
	case gtidEvent, taggedGTIDEvent, mariaGTIDEvent:
		return r.begin(e)
	case tableMapEvent, writeRowsV1, updateRowsV1, deleteRowsV1, writeRowsV2, updateRowsV2, deleteRowsV2, partialUpdateRows,
		deflatedWriteV1, deflatedUpdateV1, deflatedDeleteV1, queryEvent, deflatedQuery, executeLoadEvent, xidEvent, xaPrepareEvent:
		return r.continueTransaction(e)
	case payloadEvent:
		return r.payload.open(e)
	case heartbeatEvent, heartbeatV2Event:
		r.heartbeat(e)
	case rotateEvent:
		if len(e.body) < 8 {
			return errTruncated
		}
		r.place = position.Place{File: string(e.body[8:])}
	case formatEvent:
		return r.newFile(e)
	case anonymousEvent:
		if r.byFile {
			return r.begin(e)
		}
		return errNoGTID
	case incidentEvent:
		return r.incident(e)
	default:
		if e.flags&flagIgnorable == 0 && !holdsNoChange(e.kind) {
			return fmt.Errorf("event type %d is unknown to this release, and may hold changes", e.kind)
		}
	}
	return nil
}

func (r *Reader) incident(e event) error {
	if !r.txn.reread && !r.txn.skipped && !r.cfg.OnlyStatements {
		lost := errors.New("the source logged an incident: it made changes that it could not write to the binlog")
		if err := r.tolerate(fault.Incident.Mark(lost)); err != nil {
			return err
		}
	}
	r.noteChange(statement.Table{})
	r.finish(e)
	return nil
}

// holdsNoChange reports whether events of a kind never hold a change. Those that
// give context to a statement are followed by it, and it is judged by itself.
func holdsNoChange(kind byte) bool {
	return slices.Contains([]byte{
		stopEvent, ignorableEvent, rowsQueryEvent, previousEvent, contextEvent, viewChangeEvent,
		annotateEvent, checkpointEvent, gtidListEvent, encryptionEvent,
		intvarEvent, randEvent, userVarEvent, beginLoadEvent, appendBlockEvent, deleteFileEvent,
	}, kind)
}

// heartbeat also moves the place past the transactions that the server skipped as already read.
// While it skips, it can name an offset inside one of them; only at rest does it name the same twice.
func (r *Reader) heartbeat(e event) {
	if !r.txn.gtid.IsZero() {
		return
	}
	if r.byFile {
		r.place.Offset = r.cursor.end
	} else if e.kind == heartbeatEvent && string(e.body) == r.place.File {
		named := position.Place{File: r.place.File, Offset: uint64(e.end)}
		if named == r.lastHeartbeat {
			r.place.Offset = r.offsets.end(e.end)
		}
		r.lastHeartbeat = named
	}
	r.step.Kind = Heartbeat
}

func (r *Reader) newFile(e event) (err error) {
	r.checksummed, err = hasChecksums(e)
	if err != nil {
		return err
	}
	// No transaction spans files: one left open was cut short by a crash, and rolled back.
	r.txn = transaction{}
	r.spool.reset()
	r.tables.newFile(e)
	r.place.Created, r.place.Offset = e.seconds, 0
	r.offsets = offsets{}
	r.began = true
	r.step.Kind = NewFile
	return nil
}

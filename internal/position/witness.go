package position

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
)

// Witness describes a transaction well enough to recognise it on any server
// that has it. A GTID alone does not: a server that was restored from a backup
// gives the same GTIDs to other transactions.
//
// An origin's history has no branches, so a server that has the last
// transaction of an origin has the earlier ones too.
type Witness struct {
	GTID gtid.GTID `json:"gtid"`
	Fingerprint
	// At is where the transaction begins. It is only a hint, which spares that server a search.
	At Place `json:"at,omitzero"`
	// Quiet means that nothing was published of the origin's transactions numbered above After.
	Quiet bool   `json:"quiet,omitempty"`
	After uint64 `json:"after,omitempty"`
	// ServerID is the server on which the transaction first ran. It is set only in the File flavour, whose names do not say.
	ServerID uint32 `json:"server_id,omitempty"`
	// Adopted means that the transaction was only looked up on a server, for a position that had no witness.
	Adopted bool `json:"adopted,omitempty"`
}

// Fingerprint holds what replication keeps of a transaction. A zero field is unknown.
type Fingerprint struct {
	// Commit is the time of the commit on the first server, in microseconds.
	// Only MySQL logs it, and no other field is needed then.
	Commit int64 `json:"commit,omitempty"`
	// From and To are the times of its first change and of its end, in seconds. A replica can log a shorter span.
	From uint32 `json:"from,omitempty"`
	To   uint32 `json:"to,omitempty"`
	// Table digests the first table that it changes, and Rows the first of its rows.
	// Layout digests how those are encoded, which can differ between servers.
	Table  uint32 `json:"table,omitempty"`
	Layout uint32 `json:"layout,omitempty"`
	Rows   uint32 `json:"rows,omitempty"`
}

// Known reports whether f says anything of its transaction.
func (f Fingerprint) Known() bool { return f != Fingerprint{} }

// Contradicts reports whether f and other are known to be of different transactions.
func (f Fingerprint) Contradicts(other Fingerprint) bool {
	switch {
	case f.Commit != 0 && other.Commit != 0:
		return f.Commit != other.Commit
	case f.To != 0 && other.To != 0 && (f.To < other.From || other.To < f.From):
		return true
	case f.Table == 0 || other.Table == 0:
		return false
	}
	return f.Table != other.Table || f.Layout == other.Layout && f.Rows != other.Rows
}

// Time returns when the transaction committed, or the zero time if that is unknown.
func (f Fingerprint) Time() time.Time {
	switch {
	case f.Commit != 0:
		return time.UnixMicro(f.Commit)
	case f.To != 0:
		return time.Unix(int64(f.To), 0)
	}
	return time.Time{}
}

// A header holds numbers in this base, with dots between them.
const headerBase = 36

// AppendHeader adds to dst what the header of a transaction's first event says
// of it. The event's id has the GTID, and the record before it names the file.
//
// committed is the events' time, from which a successor sets its [Clock]. It equals Commit wherever that is known.
func (w Witness) AppendHeader(dst []byte, committed time.Time) []byte {
	dst = strconv.AppendUint(dst, w.At.Offset, headerBase)
	dst = strconv.AppendInt(append(dst, '.'), committed.UnixMicro(), headerBase)
	if w.Commit != 0 {
		return dst
	}
	for _, n := range [...]uint32{w.From, w.To, w.Table, w.Layout, w.Rows} {
		dst = strconv.AppendUint(append(dst, '.'), uint64(n), headerBase)
	}
	return dst
}

// parseWitness reads what AppendHeader wrote of transaction g, which lies in the file of place.
func parseWitness(header string, g gtid.GTID, place Place) (w Witness, committed time.Time, ok bool) {
	var n []uint64
	for field := range strings.SplitSeq(header, ".") {
		number, err := strconv.ParseUint(field, headerBase, 63)
		if err != nil {
			return Witness{}, time.Time{}, false
		}
		n = append(n, number)
	}
	w = Witness{GTID: g, At: place}
	w.At.Offset = n[0]
	switch len(n) {
	case 2:
		w.Commit = int64(n[1])
	case 7:
		w.Fingerprint = Fingerprint{From: uint32(n[2]), To: uint32(n[3]), Table: uint32(n[4]), Layout: uint32(n[5]), Rows: uint32(n[6])}
	default:
		return Witness{}, time.Time{}, false
	}
	return w, time.UnixMicro(int64(n[1])), true
}

// MaxWitnessed is how many origins have witnesses: those that were last written to.
const MaxWitnessed = 4

// Witnessed notes a transaction of which something is published. Call it before Finish.
func (p *Position) Witnessed(w Witness) {
	// After a crash, the prepare of an XA transaction can be read again although later transactions are published.
	isLater := func(old Witness) bool {
		return !old.Quiet && old.GTID.Origin == w.GTID.Origin && old.GTID.Seq > w.GTID.Seq
	}
	if w.GTID.Flavour == gtid.MySQL && slices.ContainsFunc(p.Witnesses, isLater) {
		return
	}
	p.Witnesses = slices.DeleteFunc(p.Witnesses, func(old Witness) bool { return old.GTID.Origin == w.GTID.Origin })
	p.addWitness(w)
}

// WitnessedQuiet notes a transaction that had nothing to publish. Call it before Finish.
func (p *Position) WitnessedQuiet(w Witness) {
	if p.Partial[w.GTID] != nil {
		p.Witnessed(w) // an earlier run published some of it
		return
	}
	w.Quiet, w.After = true, p.Done.Last(w.GTID.Origin).Seq
	earlier := slices.IndexFunc(p.Witnesses, func(old Witness) bool { return old.Quiet && old.GTID.Origin == w.GTID.Origin })
	if earlier >= 0 {
		w.After = p.Witnesses[earlier].After
	}
	// An empty transaction proves nothing. One that is read again after a crash comes before the last that was published.
	if !w.Known() || w.GTID.Seq <= w.After {
		return
	}
	if earlier >= 0 {
		p.Witnesses = slices.Delete(p.Witnesses, earlier, earlier+1)
	}
	p.addWitness(w)
}

func (p *Position) addWitness(w Witness) {
	p.Witnesses = append(p.Witnesses, w)
	if len(p.Witnesses) <= MaxWitnessed {
		return
	}
	if latest := p.LatestWitnesses(); len(latest) > MaxWitnessed {
		p.Witnesses = slices.DeleteFunc(p.Witnesses, func(old Witness) bool { return old.GTID.Origin == latest[0].GTID.Origin })
	}
}

// LatestWitnesses returns the last witness of each origin, oldest first.
func (p *Position) LatestWitnesses() []Witness {
	var latest []Witness
	for i, w := range p.Witnesses {
		if !slices.ContainsFunc(p.Witnesses[i+1:], func(later Witness) bool { return later.GTID.Origin == w.GTID.Origin }) {
			latest = append(latest, w)
		}
	}
	return latest
}

// ForgetDigests leaves the witnesses only their times. Digests cover what the
// settings select and do not hide, so they cannot be compared under others.
func (p *Position) ForgetDigests() {
	for i := range p.Witnesses {
		w := &p.Witnesses[i]
		w.Table, w.Layout, w.Rows = 0, 0, 0
	}
}

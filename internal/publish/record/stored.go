package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Every stored value is JSON with a format version. Fields are added without raising it.
const (
	firstVersion = 1
	// compactVersion adds records that do not list the open XA transactions, and compressed values.
	compactVersion = 2
	// fileVersion adds positions by file and offset.
	fileVersion = 3
)

// ErrUnreadable means that stored data is damaged or from a later release.
var ErrUnreadable = errors.New("this release cannot read what is stored")

// versioned is a value that cannot always be stored in the first version.
type versioned interface{ version() int }

// Encode writes a struct as JSON, with the format's version as its first field.
func Encode[T any](v T) []byte {
	body, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", v, err)) // only a programming error can get here
	}
	version := firstVersion
	if v, ok := any(v).(versioned); ok && string(body) != "null" {
		version = v.version()
	}
	return append(fmt.Appendf(nil, `{"v":%d,`, version), body[1:]...)
}

// Decode reads what Encode wrote, or what Split made one part of. Errors wrap ErrUnreadable.
func Decode[T any](data []byte) (T, error) {
	var v T
	p, err := decodePart(data)
	if err != nil {
		return v, err
	}
	if p.Parts > 0 {
		data, err = inflate(p.Zstd)
	}
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		return v, damaged(err)
	}
	return v, nil
}

func damaged(cause error) error {
	return fmt.Errorf("%w: it is damaged (%w); remove it", ErrUnreadable, cause)
}

// part is a piece of a compressed value. Parts is zero for any other value.
type part struct {
	Part  int `json:"part"` // from 1
	Parts int `json:"parts"`
	// From is the sequence at which the last whole record begins, once this part is stored. It is zero if there is none.
	From uint64 `json:"from,omitempty"`
	Zstd []byte `json:"zstd"`
	// inner is the format version of the value, whose own the part must not hide. It is set only for writing.
	inner int
}

func (p part) version() int { return max(compactVersion, p.inner) }

// versionOf returns the format version of what Encode wrote.
func versionOf(data []byte) (version int) {
	_, _ = fmt.Fscanf(bytes.NewReader(data), `{"v":%d`, &version)
	return version
}

func decodePart(data []byte) (part, error) {
	var head struct {
		V int `json:"v"`
		part
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return part{}, damaged(err)
	}
	if head.V < firstVersion || head.V > fileVersion {
		return part{}, fmt.Errorf("%w: it has format version %d, and this release knows %d to %d; run the release that wrote it",
			ErrUnreadable, head.V, firstVersion, fileVersion)
	}
	return head.part, nil
}

// partOverhead is the most that a part takes besides its data.
const partOverhead = 100

// Split returns an encoded value as messages of at most limit bytes: itself if
// it fits, and else compressed parts. The first will have sequence first, and
// the last whole record begins at previous.
func Split(data []byte, limit int, first, previous uint64) [][]byte {
	if len(data) <= limit {
		return [][]byte{data}
	}
	const rawBytes, base64Bytes = 3, 4
	pieces := slices.Collect(slices.Chunk(zstd.EncodeTo(nil, data), max((limit-partOverhead)/base64Bytes, 1)*rawBytes))
	for i, piece := range pieces {
		p := part{Part: i + 1, Parts: len(pieces), From: previous, Zstd: piece, inner: versionOf(data)}
		if p.Part == p.Parts {
			p.From = first
		}
		pieces[i] = Encode(p)
	}
	return pieces
}

// Compress returns an encoded value as a single part.
func Compress(data []byte) []byte {
	return Encode(part{Part: 1, Parts: 1, Zstd: zstd.EncodeTo(nil, data), inner: versionOf(data)})
}

func inflate(compressed []byte) ([]byte, error) { return zstd.DecodeTo(nil, compressed) }

// WholeFrom takes the stream's last record. If that is only one of several
// parts, it returns where the last whole record begins, or zero if there is none.
func WholeFrom(record []byte) (seq uint64, isPart bool) {
	p, err := decodePart(record)
	return p.From, err == nil && p.Parts > 1
}

// assembler joins the parts of records.
type assembler struct {
	first      uint64
	parts      int
	compressed []byte
}

// add takes the message at seq. When that completes a record, it returns the record and where that begins.
func (a *assembler) add(seq uint64, data []byte) (record []byte, first uint64, err error) {
	p, err := decodePart(data)
	if err != nil || p.Parts <= 1 {
		return data, seq, err
	}
	if p.Part == 1 {
		*a = assembler{first: seq}
	}
	a.parts++
	a.compressed = append(a.compressed, p.Zstd...)
	if p.Part < p.Parts || a.parts != p.Parts || a.first != p.From {
		return nil, 0, nil
	}
	record, err = inflate(a.compressed)
	if err != nil {
		return nil, 0, damaged(err)
	}
	return record, a.first, nil
}

// Joiner reads records from the messages on their subject. Its zero value is ready for use.
type Joiner struct{ parts assembler }

// Add takes the message at seq. It returns nil unless that completes a record.
func (j *Joiner) Add(seq uint64, data []byte) (*Record, error) {
	whole, _, err := j.parts.add(seq, data)
	if err != nil || whole == nil {
		return nil, err
	}
	r, err := Decode[Record](whole)
	if err != nil {
		return nil, err
	}
	return &r, nil
}

package binlog

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
)

var le = binary.LittleEndian

const testUUID = "00000000-0000-0000-0000-000000000000"

// raw is an event without a checksum.
func raw(kind byte, body ...[]byte) []byte {
	e := slices.Concat(append([][]byte{make([]byte, headerSize)}, body...)...)
	e[4] = kind
	le.PutUint32(e[9:], uint32(len(e)))
	return e
}

// endingAt gives an event its offset as a server does: cut to 32 bits.
func endingAt(offset uint64, e []byte) []byte {
	le.PutUint32(e[13:], uint32(offset))
	return e
}

func summed(e []byte) []byte {
	le.PutUint32(e[9:], uint32(len(e)+checksumSize))
	return le.AppendUint32(e, crc32.ChecksumIEEE(e))
}

func rotate(file string) []byte { return raw(rotateEvent, make([]byte, 8), []byte(file)) }

func format(checksum byte) []byte { return raw(formatEvent, []byte{checksum, 0, 0, 0, 0}) }

func begin(seq uint64) []byte { return raw(gtidEvent, make([]byte, 17), le.AppendUint64(nil, seq)) }

func mariaBegin(seq uint64) []byte {
	return raw(mariaGTIDEvent, le.AppendUint64(nil, seq), make([]byte, 11))
}

func sql(text string) []byte {
	return raw(queryEvent, make([]byte, 8), []byte{1, 0, 0, 0, 0, 'd', 0}, []byte(text))
}

func commit() []byte { return raw(xidEvent, make([]byte, 8)) }

func xaPrepare(id byte) []byte {
	return raw(xaPrepareEvent, []byte{0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, id})
}

// tableMap describes d.<name>, which has one INT column, under table id 1.
func tableMap(name byte) []byte {
	return raw(tableMapEvent, []byte{1, 0, 0, 0, 0, 0, 0, 0, 1, 'd', 0, 1, name, 0, 1, 3, 0, 0, 1, 1, 0, 4, 2, 1, 'n'})
}

var rowsHeader = []byte{1, 0, 0, 0, 0, 0, 0, 0}

// write is a rows event. The Reader does not look into its body.
func write(body string) []byte { return raw(writeRowsV1, rowsHeader, []byte(body)) }

func deflatedWrite(claimed uint32, body string) []byte {
	var buf bytes.Buffer
	z := zlib.NewWriter(&buf)
	_, _ = z.Write([]byte(body)) // a buffer takes all
	_ = z.Close()
	return raw(deflatedWriteV1, rowsHeader, []byte{1, '+', 0x84}, binary.BigEndian.AppendUint32(nil, claimed), buf.Bytes())
}

func compressed(events ...[]byte) []byte {
	header := []byte{2, 1, 0, 3, 1, 0xfc, 251, 0, 0} // with the size 251, as MySQL 8.0.21 misstates it
	return raw(payloadEvent, header, zstd.EncodeTo(nil, slices.Concat(events...)))
}

// transactionOf frames events as MySQL's transaction seq on table t.
func transactionOf(seq uint64, events ...[]byte) [][]byte {
	return append([][]byte{begin(seq), sql("BEGIN"), tableMap('t')}, events...)
}

type script [][]byte

// longEvent is the size from which a script hands an event over in two parts.
const longEvent = 128

func (s *script) Next() ([]byte, io.Reader, error) {
	if len(*s) == 0 {
		return nil, nil, fault.Unreachable(fault.Source, io.EOF)
	}
	e := (*s)[0]
	*s = (*s)[1:]
	if len(e) >= longEvent {
		return e[:longEvent/2], bytes.NewReader(e[longEvent/2:]), nil
	}
	return e, nil, nil
}

// read passes each step to visit, and returns the error that came before the events' end.
func read(t *testing.T, cfg Config, events script, visit func(*Step)) error {
	t.Helper()
	r := NewReader(&events, cfg)
	defer r.Close()
	for {
		step, err := r.Next()
		if fault.Of(err).Component == fault.Source && errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			if !fault.Of(err).Halt {
				t.Errorf("%v is no halt", err)
			}
			return err
		}
		visit(step)
	}
}

// describe gives a transaction's number and changes, with long bodies cut short.
func describe(t *testing.T, s *Step) string {
	t.Helper()
	words := []string{[...]string{Finished: "finished", Prepared: "prepared", Settled: "settled", Heartbeat: "heartbeat",
		NewFile: "file"}[s.Kind]}
	if s.Kind != Finished && s.Kind != Prepared {
		return words[0]
	}
	words = append(words, fmt.Sprint(s.GTID.Seq))
	if s.Orphan {
		words = append(words, "orphan")
	}
	for _, ddl := range s.Statements() {
		words = append(words, ddl.Action+":"+ddl.Name)
	}
	for rows, err := range s.Rows() {
		if err != nil {
			t.Fatal(err)
		}
		words = append(words, fmt.Sprintf("%s:%.5s", rows.Table.Name, rows.Body))
	}
	return strings.Join(words, " ")
}

func set(t *testing.T, text string) gtid.Set {
	t.Helper()
	s, err := gtid.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

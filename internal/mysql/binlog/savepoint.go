package binlog

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/binlogd/binlogd/internal/fault"
)

// savepoints holds the spool's size at each of a transaction's savepoints. RELEASE is not
// logged, so there can be one for every row, and they go to disk as the rows do.
type savepoints struct {
	// list has the oldest first; a name that is set again hides its earlier entries.
	// It is read backwards, so each entry is a key and then a savepointTrailer.
	list spillBuffer
	// last is the newest entry's key and lastAt its start. A rollback empties last.
	last   string
	lastAt int64
	// nonLatin is set once a name has a letter whose equals are not known.
	nonLatin bool
}

// savepointTrailer holds the spool's size and the key's length.
const savepointTrailer = 8 + 4

// setSavepoint notes the spool's present size under a name.
func (s *spool) setSavepoint(name string) error {
	p := &s.savepoints
	p.list.store = s.store()
	key := p.key(name)
	if p.last != "" && key == p.last {
		p.list.truncate(p.lastAt)
	}
	p.last, p.lastAt = key, p.list.size()
	entry := binary.LittleEndian.AppendUint64([]byte(key), uint64(s.size()))
	return p.list.write(binary.LittleEndian.AppendUint32(entry, uint32(len(key))))
}

// rollBack ends the savepoints after the named one, and returns its size. That
// is zero for one that was set before anything was logged.
func (s *savepoints) rollBack(name string) (int64, error) {
	key := s.key(name)
	s.last = ""
	for end := s.list.size(); end > 0; {
		trailer, err := s.list.before(end, savepointTrailer)
		if err != nil {
			return 0, err
		}
		length := int(binary.LittleEndian.Uint32(trailer[8:]))
		found, err := s.list.before(end-savepointTrailer, length)
		if err != nil {
			return 0, err
		}
		if string(found) == key {
			s.list.truncate(end)
			return int64(binary.LittleEndian.Uint64(trailer)), nil
		}
		end -= int64(length + savepointTrailer)
	}
	ambiguous := s.nonLatin && s.list.size() > 0
	s.list.reset()
	if ambiguous {
		return 0, fault.Savepoint.Mark(errors.New("it rolls back to a savepoint under another spelling than it was set with, " +
			"so its committed rows are unknown; spell each savepoint one way"))
	}
	return 0, nil
}

func (s *savepoints) reset() {
	s.list.reset()
	s.last, s.nonLatin = "", false
}

// key drops case and the accents of Latin letters, as the servers do when they compare names.
func (s *savepoints) key(name string) string {
	return strings.Map(func(c rune) rune {
		if c >= utf8.RuneSelf {
			if base := norm.NFD.String(string(c))[0]; base < utf8.RuneSelf {
				c = rune(base)
			} else {
				s.nonLatin = true
			}
		}
		return unicode.ToLower(c)
	}, name)
}

package binlog

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// savepoints holds the spool's size at each of a transaction's savepoints.
type savepoints struct {
	list []savepoint // oldest first; a name that is set again hides its earlier entries
	// exotic is set once a name has a letter whose equals are not known.
	exotic bool
}

type savepoint struct {
	key  string
	size int64
}

func (s *savepoints) set(name string, size int64) {
	key := s.key(name)
	if n := len(s.list); n > 0 && s.list[n-1].key == key {
		s.list = s.list[:n-1]
	}
	s.list = append(s.list, savepoint{key, size})
}

// rollBack ends the savepoints after the named one, and returns its size. That
// is zero for one that was set before anything was logged.
func (s *savepoints) rollBack(name string) (int64, error) {
	key := s.key(name)
	for i, p := range slices.Backward(s.list) {
		if p.key == key {
			s.list = s.list[:i+1]
			return p.size, nil
		}
	}
	doubtful := s.exotic && len(s.list) > 0
	if s.list = nil; doubtful {
		return 0, errors.New("it rolls back to a savepoint under another spelling than it was set with, so its committed rows are unknown; " +
			"spell each savepoint one way")
	}
	return 0, nil
}

// key drops case and the accents of Latin letters, as the servers do when they compare names.
func (s *savepoints) key(name string) string {
	return strings.Map(func(c rune) rune {
		if c >= utf8.RuneSelf {
			if base := norm.NFD.String(string(c))[0]; base < utf8.RuneSelf {
				c = rune(base)
			} else {
				s.exotic = true
			}
		}
		return unicode.ToLower(c)
	}, name)
}

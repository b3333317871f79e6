package row

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// The operations of a partial JSON update.
const (
	diffReplace = 0
	diffInsert  = 1
	diffRemove  = 2
)

// patcher applies partial JSON updates. It unfolds only the containers on the
// diffs' paths into a tree; all else is printed straight from its binary form.
type patcher struct {
	nodes []node // the root is first, so index 0 can also mean "none"
	names []byte // the member names in paths, unescaped
	// budget is the container entries that may still be unfolded; see printer.budget.
	budget int
}

type node struct {
	key      []byte
	value    jsonValue
	unfolded bool
	count    int // of children, once unfolded
	child    int // the first
	next     int
}

// apply makes the tree of doc with diffs applied, for print. Each diff is an operation, a
// path and, unless it removes, a binary document.
func (p *patcher) apply(doc, diffs []byte) error {
	p.nodes = append(p.nodes[:0], node{value: rootOf(doc)})
	p.names = p.names[:0]
	p.budget = len(doc) + len(diffs)
	for r := wire.NewReader(diffs); r.Len() > 0; {
		op := r.Byte()
		path := r.Bytes(int(r.Packed()))
		var value jsonValue
		if op != diffRemove {
			value = rootOf(r.Bytes(int(r.Packed())))
		}
		if r.Err() != nil || op > diffRemove || !p.edit(op, path, value) {
			return damaged("a partial JSON update does not fit the old document")
		}
	}
	return nil
}

func (p *patcher) edit(op byte, path []byte, value jsonValue) bool {
	path, ok := bytes.CutPrefix(path, []byte("$"))
	if !ok {
		return false
	}
	at := 0
	for len(path) > 0 {
		var s step
		s, path, ok = p.readStep(path)
		if !ok || !p.unfold(at, s.member) {
			return false
		}
		link, found := p.seek(at, s)
		last := len(path) == 0
		switch {
		case last && op == diffInsert && (!found || !s.member):
			n := len(p.nodes)
			following := *link
			*link = n // before nodes grows, since link points into it
			p.nodes = append(p.nodes, node{key: s.name, value: value, next: following})
			p.nodes[at].count++
			return true
		case !found:
			return false
		case last && op == diffRemove:
			*link = p.nodes[*link].next
			p.nodes[at].count--
			return true
		}
		at = *link
	}
	p.nodes[at] = node{key: p.nodes[at].key, value: value, next: p.nodes[at].next}
	return op != diffRemove
}

// unfold gives a container its children, if it is of the kind wanted.
func (p *patcher) unfold(at int, object bool) bool {
	v := p.nodes[at].value
	if !v.isContainer() || v.isObject() != object {
		return false
	}
	if p.nodes[at].unfolded {
		return true
	}
	var c container
	if !c.open(v) || c.header > p.budget {
		return false
	}
	p.budget -= c.header
	first := 0
	p.nodes = slices.Grow(p.nodes, c.count)
	for i := c.count - 1; i >= 0; i-- {
		n := node{value: c.value(i), next: first}
		if object {
			var valid bool
			n.key, valid = c.key(i)
			if !valid {
				return false
			}
		}
		first = len(p.nodes)
		p.nodes = append(p.nodes, n)
	}
	parent := &p.nodes[at]
	parent.unfolded = true
	parent.count = c.count
	parent.child = first
	return true
}

// seek returns the link to the child that s names, or to where it would go.
func (p *patcher) seek(parent int, s step) (link *int, found bool) {
	link = &p.nodes[parent].child
	if s.member {
		for ; *link != 0; link = &p.nodes[*link].next {
			// The server keeps members in order of length, then of bytes.
			key := p.nodes[*link].key
			if order := cmp.Or(cmp.Compare(len(key), len(s.name)), bytes.Compare(key, s.name)); order >= 0 {
				return link, order == 0
			}
		}
		return link, false
	}
	index := s.index
	if s.fromEnd {
		index = int64(p.nodes[parent].count) - 1 - index
	}
	for ; index > 0 && *link != 0; index-- {
		link = &p.nodes[*link].next
	}
	return link, index == 0 && *link != 0
}

func (p *patcher) print(text *printer, at, depth int) bool {
	n := &p.nodes[at]
	if !n.unfolded || depth > maxDepth {
		return text.value(n.value, depth)
	}
	brackets := n.value.brackets()
	text.out = append(text.out, brackets[0])
	for child := n.child; child != 0; child = p.nodes[child].next {
		if child != n.child {
			text.out = append(text.out, ',')
		}
		if n.value.isObject() && !text.key(p.nodes[child].key) || !p.print(text, child, depth+1) {
			return false
		}
	}
	text.out = append(text.out, brackets[1])
	return true
}

// step is one leg of a path: .name, ."name", [3], [last] or [last-3].
type step struct {
	member  bool
	name    []byte
	index   int64
	fromEnd bool
}

func (p *patcher) readStep(path []byte) (s step, rest []byte, ok bool) {
	switch {
	case path[0] == '[':
		var index []byte
		index, rest, ok = bytes.Cut(path[1:], []byte("]"))
		index, s.fromEnd = bytes.CutPrefix(index, []byte("last"))
		if s.fromEnd {
			if len(index) == 0 {
				return s, rest, ok
			}
			index = bytes.TrimPrefix(index, []byte("-"))
		}
		n, err := strconv.ParseUint(string(index), 10, 32)
		s.index = int64(n)
		return s, rest, ok && err == nil
	case bytes.HasPrefix(path, []byte(`."`)):
		s.member = true
		s.name, rest, ok = p.unquote(path[2:])
		return s, rest, ok
	case path[0] == '.':
		end := 1
		for end < len(path) && path[end] != '.' && path[end] != '[' {
			end++
		}
		return step{member: true, name: path[1:end]}, path[end:], end > 1
	}
	return s, nil, false
}

// unquote reads a JSON string after its opening quote. The server uses \u only
// for control characters, so there are no surrogate pairs to join.
func (p *patcher) unquote(s []byte) (name, rest []byte, ok bool) {
	start := len(p.names)
	for r := wire.NewReader(s); r.Len() > 0; {
		c := r.Byte()
		if c == '"' {
			return p.names[start:], r.Rest(), true
		}
		if c != '\\' {
			p.names = append(p.names, c)
			continue
		}
		c = r.Byte()
		if c == 'u' {
			code, err := strconv.ParseUint(string(r.Bytes(4)), 16, 16)
			if err != nil {
				break
			}
			p.names = utf8.AppendRune(p.names, rune(code))
			continue
		}
		i := bytes.IndexByte([]byte(`"\/bfnrt`), c)
		if i < 0 {
			break
		}
		p.names = append(p.names, "\"\\/\b\f\n\r\t"[i])
	}
	return nil, nil, false
}

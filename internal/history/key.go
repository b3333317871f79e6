package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/internal/quote"
)

// KeyError means that the values do not fit the table's key.
type KeyError string

func (e KeyError) Error() string { return string(e) }

// A key is the values that a person gave, matched to a table's columns.
type key struct {
	columns []string
	given   []string
	values  []value
	// members holds each column's name as it stands before its value in JSON.
	members [][]byte
	// leading is the key's first column, if that is known.
	leading string
	// unique is false in a table without a key, where many rows can have the values.
	unique bool
	// guessed means that nothing has shown the columns to be the key.
	guessed bool
}

// layout is what one message shows of its table.
type layout struct {
	table   string
	columns []string
	key     []string
	// keyUnknown is set for Debezium's format. Otherwise a table without key has none.
	keyUnknown bool
}

// bind matches the arguments, which are all values in the key's order or all column=value, to the columns.
func (l layout) bind(args []string, hashKey []byte) (*key, error) {
	k := &key{unique: len(l.key) > 0 || l.keyUnknown}
	k.columns, k.given = named(args, slices.Concat(l.key, l.columns))
	switch {
	case len(l.key) > 0 && k.columns == nil && len(args) == len(l.key):
		k.columns, k.given = l.key, args
	case len(l.key) > 0:
		if !sameNames(k.columns, l.key) {
			return nil, KeyError(fmt.Sprintf("the key of %s is (%s): give %s, in that order or as column=value",
				l.table, strings.Join(l.key, ", "), count(uint64(len(l.key)), "value")))
		}
	case k.columns != nil:
	case l.keyUnknown && len(args) <= len(l.columns) && !looksNamed.MatchString(args[0]):
		k.columns, k.given, k.guessed = l.columns[:len(args)], args, true
		if i := slices.IndexFunc(l.columns, func(name string) bool { return strings.EqualFold(name, "id") }); i >= 0 && len(args) == 1 {
			k.columns = l.columns[i : i+1]
		}
	default:
		return nil, KeyError(fmt.Sprintf("the events of %s name no key: give column=value, for any of %s",
			l.table, strings.Join(l.columns, ", ")))
	}
	if len(l.key) > 0 {
		k.leading = l.key[0]
	}
	for i, name := range k.columns {
		k.values = append(k.values, newValue(k.given[i], hashKey))
		k.members = append(k.members, append(quote.JSON(nil, []byte(name)), ':'))
	}
	return k, nil
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// looksNamed does not match base64, which has = only at its end.
var looksNamed = regexp.MustCompile(`^\w+=[^=]`)

// expand turns a key that is given as an event has it, such as {"id":7}, into column=value.
func expand(args []string) []string {
	if len(args) != 1 || !json.Valid([]byte(args[0])) {
		return args
	}
	var pairs []string
	for _, c := range feed.ParseRow([]byte(args[0])) {
		pairs = append(pairs, c.Name+"="+string(unquote(c.Value)))
	}
	if pairs == nil {
		return args
	}
	return pairs
}

// named returns nil unless each argument is column=value, for one of the columns.
func named(args, columns []string) (names, values []string) {
	for _, arg := range args {
		i := slices.IndexFunc(columns, func(name string) bool {
			return len(arg) > len(name) && arg[len(name)] == '=' && strings.EqualFold(arg[:len(name)], name)
		})
		if i < 0 {
			return nil, nil
		}
		names = append(names, columns[i])
		values = append(values, arg[len(columns[i])+1:])
	}
	return names, values
}

func (k *key) String() string {
	parts := make([]string, len(k.columns))
	for i, name := range k.columns {
		parts[i] = name + " = " + k.given[i]
	}
	return strings.Join(parts, " and ")
}

// of returns a row's key, each column from the first image that has it. It is nil if a column is in none.
func (k *key) of(images ...feed.Row) feed.Row {
	var found feed.Row
	for _, name := range k.columns {
		i := slices.IndexFunc(images, func(image feed.Row) bool { return image.Get(name) != nil })
		if i < 0 {
			return nil
		}
		found = append(found, feed.Column{Name: name, Value: images[i].Get(name)})
	}
	return found
}

// matches compares a key from [key.of] with the values.
func (k *key) matches(found feed.Row, compare func(value, []byte) bool) bool {
	for i, c := range found {
		if !compare(k.values[i], c.Value) {
			return false
		}
	}
	return found != nil
}

// mayHold reports whether each of the key's columns has a value that accept takes somewhere in a
// body, without parsing it. It errs towards true, as for a body that lacks the columns.
func (k *key) mayHold(body []byte, accept func(column int, raw []byte) bool) bool {
	for i, member := range k.members {
		seen, accepted := false, false
		for rest := body; !accepted; {
			// A search is much faster if its first byte is rare, which a quotation mark is not.
			before, after, found := bytes.Cut(rest, member[1:])
			if !found {
				break
			}
			rest = after
			if bytes.HasSuffix(before, member[:1]) {
				raw := scalar(rest)
				seen, accepted = true, raw == nil || accept(i, raw)
			}
		}
		if seen && !accepted {
			return false
		}
	}
	return true
}

// scalar returns the string, number or literal that some JSON begins with, or else nil.
func scalar(text []byte) []byte {
	if len(text) == 0 || text[0] == '{' || text[0] == '[' {
		return nil
	}
	quoted := text[0] == '"'
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case quoted && c == '"':
			return text[:i+1]
		case !quoted && (c == ',' || c == '}'):
			return text[:i]
		}
	}
	return nil
}

func count(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

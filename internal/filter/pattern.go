package filter

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// reserved holds the special characters of LIKE patterns, regular expressions and lists. They are refused
// outside backticks, because taken literally they would match nothing, and nobody would be told.
const reserved = `%?\[]{}()|^+,;"'`

type pattern struct{ db, table glob }

// A glob is the literal pieces of a name, between which anything may stand.
type glob []string

func parseAll(texts []string) ([]pattern, error) {
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		p, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("pattern %q: %w", text, err)
		}
		patterns[i] = p
	}
	return patterns, nil
}

func parse(text string) (pattern, error) {
	names, err := parseNames(text)
	switch {
	case err != nil:
		return pattern{}, err
	case len(names) == 1:
		return pattern{}, fmt.Errorf("write db.table, such as %[1]s.* for a database or *.%[1]s for a table", names[0])
	case len(names) > 2:
		return pattern{}, errors.New("more than one dot; put a name that holds a dot in backticks")
	}
	return pattern{db: names[0], table: names[1]}, nil
}

// parseNames splits text at the dots outside backticks.
func parseNames(text string) ([]glob, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, errors.New("a name must be UTF-8 text without NUL")
	}
	var names []glob
	for rest := "." + strings.TrimSpace(text); rest != ""; {
		name, more, err := parseName(rest[1:])
		if err != nil {
			return nil, err
		}
		names = append(names, name)
		rest = more
	}
	return names, nil
}

// parseName reads up to the first dot outside backticks, where rest begins.
func parseName(text string) (name glob, rest string, err error) {
	name = glob{""}
	quoted := false
	for text != "" && (quoted || text[0] != '.') {
		r, size := utf8.DecodeRuneInString(text)
		last := len(name) - 1
		switch {
		case quoted && strings.HasPrefix(text, "``"):
			name[last] += "`"
			size = 2
		case r == '`':
			quoted = !quoted
		case !quoted && r == '*':
			if last == 0 || name[last] != "" {
				name = append(name, "")
			}
		case !quoted && needsQuoting(r):
			return nil, "", fmt.Errorf("unexpected %q; the only wildcard is *, and a name that holds %[1]q goes in backticks", r)
		default:
			name[last] += string(r)
		}
		text = text[size:]
	}
	if quoted {
		return nil, "", errors.New("a backtick is not closed")
	}
	if len(name) == 1 && name[0] == "" {
		return nil, "", errors.New("a name is empty; write db.table, with * for any")
	}
	return name, text, nil
}

func needsQuoting(r rune) bool {
	return strings.ContainsRune(reserved, r) || unicode.IsSpace(r) || !unicode.IsPrint(r) ||
		unicode.Is(unicode.Quotation_Mark, r)
}

func (g glob) match(name string) bool {
	name, ok := strings.CutPrefix(name, g[0])
	if !ok || len(g) == 1 {
		return ok && name == ""
	}
	for _, piece := range g[1 : len(g)-1] {
		_, name, ok = strings.Cut(name, piece)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(name, g[len(g)-1])
}

func (g glob) lower() glob {
	out := make(glob, len(g))
	for i, piece := range g {
		out[i] = strings.ToLower(piece)
	}
	return out
}

// String returns text that parses back to g.
func (g glob) String() string {
	pieces := make([]string, len(g))
	for i, piece := range g {
		if strings.ContainsAny(piece, ".*`") || strings.ContainsFunc(piece, needsQuoting) {
			piece = "`" + strings.ReplaceAll(piece, "`", "``") + "`"
		}
		pieces[i] = piece
	}
	return strings.Join(pieces, "*")
}

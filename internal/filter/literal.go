package filter

import "strings"

// Literal returns the database and the table that a pattern spells out.
// A name that has a wildcard is empty, and both are for a wrong pattern.
func Literal(text string) (db, table string) {
	p, _ := parse(text)
	return p.db.literal(), p.table.literal()
}

// Quote returns the pattern that matches just one table.
func Quote(db, table string) string { return glob{db}.String() + "." + glob{table}.String() }

// Join writes names as one pattern, in which their stars are wildcards.
func Join(names ...string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = glob(strings.Split(name, "*")).String()
	}
	return strings.Join(texts, ".")
}

func (g glob) literal() string {
	if len(g) != 1 {
		return ""
	}
	return g[0]
}

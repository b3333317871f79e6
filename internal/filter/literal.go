package filter

// Literal returns the database and the table that a pattern spells out.
// A name that has a wildcard is empty, and both are for a wrong pattern.
func Literal(text string) (db, table string) {
	p, _ := parse(text)
	return p.db.literal(), p.table.literal()
}

func (g glob) literal() string {
	if len(g) != 1 {
		return ""
	}
	return g[0]
}

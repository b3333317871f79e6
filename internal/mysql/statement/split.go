package statement

// Split cuts a script at the semicolons outside its strings, names and comments.
func Split(script string, mode Mode) []string {
	var statements []string
	l := NewLexer(script, mode)
	for start := script; start != ""; {
		if t := l.Next(); t.Kind == End || t.Is(";") {
			statements = append(statements, start[:len(start)-len(l.rest)-len(t.Text)])
			start = l.rest
		}
	}
	return statements
}

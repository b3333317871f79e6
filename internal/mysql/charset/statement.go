package charset

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Decode converts a logged statement from the named character set, which is the
// client's. The result is valid UTF-8 whatever b holds, since a statement may
// carry binary literals.
func Decode(name string, b []byte) (string, error) {
	c, err := Lookup(name)
	if err != nil {
		return "", err
	}
	if !c.Verbatim(b) && !WrittenByServer(b) {
		b = c.Append(nil, b)
	}
	return strings.ToValidUTF8(string(b), "\uFFFD"), nil
}

var (
	// createLayout is the layout of SHOW CREATE TABLE.
	createLayout = regexp.MustCompile("(?s)^CREATE (OR REPLACE )?TABLE [^\n]+ \\(\n  (`[^\n]+`|\"[^\n]+\"|\\S+) [a-z].*\n\\)")
	// serverLine is a line between the parentheses of that layout. The server says of each column whether it can be NULL, but for long ones.
	serverLine = regexp.MustCompile("^  (?:(?:`.+`|\".+\"|\\S+) " +
		"(?:[a-z].*(?: NULL| DEFAULT | GENERATED | AUTO_INCREMENT)|[a-z]*(?:text|blob))" +
		"|(?:[A-Z]+ )?KEY |CONSTRAINT |PERIOD FOR )")
	// spacedLabels is how people write labels, and the server does not.
	spacedLabels = regexp.MustCompile("^  (?:`[^`]+`|\\w+) (?:enum|set)\\('[^'\\\\]*', '")
	// labelList is a column's labels, and any character set of its own.
	labelList = regexp.MustCompile(` (?:enum|set)\('.*'\)( CHARACTER SET \w+)?`)
	// dumpOptions are in every table of a dump, whereas the server logs only the options that the client gave.
	dumpOptions = regexp.MustCompile(`\n\) ENGINE=\w+ (AUTO_INCREMENT=\d+ )?DEFAULT CHARSET=`)
	// serverAdditions are what MySQL itself adds to a definition, and no client writes.
	serverAdditions = regexp.MustCompile("\\(\n  [`\"]?my_row_id[`\"]? bigint |\\n\\).* START TRANSACTION")
)

// WrittenByServer recognises the CREATE TABLE that a server logs in place of the
// client's: for CREATE … SELECT, for LIKE a temporary table, and when it adds a
// key. That text is UTF-8, yet its event names the client's character set.
func WrittenByServer(b []byte) bool {
	if !createLayout.Match(b) || !utf8.Valid(withoutBinaryLabels(b)) {
		return false
	}
	if serverAdditions.Match(b) {
		return true
	}
	_, body, _ := bytes.Cut(b, []byte(" (\n"))
	body, _, _ = bytes.Cut(body, []byte("\n)"))
	for line := range bytes.Lines(body) {
		if bytes.HasPrefix(line, []byte("  ")) && !serverLine.Match(line) || spacedLabels.Match(line) {
			return false
		}
	}
	return !dumpOptions.Match(b)
}

// withoutBinaryLabels leaves out what MariaDB writes as raw bytes.
func withoutBinaryLabels(b []byte) []byte {
	binaryByDefault := bytes.Contains(b, []byte(" DEFAULT CHARSET=binary"))
	return labelList.ReplaceAllFunc(b, func(list []byte) []byte {
		if bytes.HasSuffix(list, []byte(" CHARACTER SET binary")) || binaryByDefault && bytes.HasSuffix(list, []byte(")")) {
			return nil
		}
		return list
	})
}

package charset

import (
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
	if !c.Verbatim(b) && !writtenByServer(b) {
		b = c.Append(nil, b)
	}
	return strings.ToValidUTF8(string(b), "\uFFFD"), nil
}

var (
	// definition is the layout of SHOW CREATE TABLE.
	definition = regexp.MustCompile("(?s)^CREATE (OR REPLACE )?TABLE [^\n]+ \\(\n  (`[^\n]+`|\"[^\n]+\"|\\S+) [a-z].*\n\\)")
	// dumped options are always in a dump, but the server logs only those that the client gave.
	dumped = regexp.MustCompile(`\n\) ENGINE=\w+ (AUTO_INCREMENT=\d+ )?DEFAULT CHARSET=`)
	// added is what only MySQL puts in a definition.
	added = regexp.MustCompile("\\(\n  [`\"]?my_row_id[`\"]? bigint | START TRANSACTION$")
)

// writtenByServer recognises the CREATE TABLE that a server logs in place of the
// client's: for CREATE … SELECT, for LIKE a temporary table, and when it adds a
// key. That text is UTF-8, yet its event names the client's character set.
func writtenByServer(b []byte) bool {
	return utf8.Valid(b) && definition.Match(b) && (!dumped.Match(b) || added.Match(b))
}

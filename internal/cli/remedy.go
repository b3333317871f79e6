package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/api"
)

var (
	commandMention = regexp.MustCompile("`binlogd ([^`]+)`")
	// sqlMention matches the end of what source.Server.Describe gives.
	sqlMention = regexp.MustCompile(`^source .*\. Run: ((?:SET|GRANT) .*;)$`)
	// grantMention matches the grant that ends a halt on one table. It takes only plain names, since others could hold any SQL.
	grantMention = regexp.MustCompile("its definition: run (GRANT REFERENCES ON `\\w+`\\.(?:`\\w+`|\\*) TO '[\\w.-]+'@'[\\w.:%/-]+';) " +
		"binlogd then goes on by itself[^;]*$")
	shellWords = regexp.MustCompile(`'[^']*'|\S+`)
	plainWord  = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	// placeholder matches words such as TIME, FILE:OFFSET and DB.TABLE, but not a table SHOP.ORDERS.
	placeholder = regexp.MustCompile(`^([A-Z][A-Z_:|]*|DB\.TABLE)(\.\.\.)?$`)
)

// remedies returns the commands that an error names, completed so that they run with no settings.
func (p Program) remedies(env, problem string) []api.Command {
	var commands []api.Command
	// It comes first, since it loses nothing, and the skip that the same error offers does.
	if match := grantMention.FindStringSubmatch(problem); match != nil {
		commands = append(commands, api.Command{Mention: match[1], Line: match[1], SQL: true})
	}
	for _, match := range commandMention.FindAllStringSubmatch(problem, -1) {
		words, ok := p.complete(match[1])
		if !ok || slices.ContainsFunc(commands, func(c api.Command) bool { return c.Mention == match[0] }) {
			continue
		}
		command := api.Command{Mention: match[0], Line: "binlogd"}
		for _, word := range words {
			if placeholder.MatchString(word) {
				command.Placeholders = append(command.Placeholders, word)
			} else {
				word = shellWord(word)
			}
			command.Line += " " + word
		}
		command.Line += " --env " + shellWord(env)
		commands = append(commands, command)
	}
	if match := sqlMention.FindStringSubmatch(problem); match != nil {
		commands = append(commands, api.Command{Mention: match[1], Line: match[1], SQL: true})
	}
	return commands
}

// complete splits a mention into words, and adds placeholders for arguments that it lacks.
// It reports false unless the words are a command that calls a replica.
func (p Program) complete(mention string) ([]string, bool) {
	words := shellWords.FindAllString(mention, -1)
	for i, word := range words {
		words[i] = strings.Trim(word, "'")
	}
	cmd, rest, err := p.root().Find(words)
	if err != nil || cmd.Flags().Lookup("admin") == nil || cmd.ParseFlags(rest) != nil {
		return nil, false
	}
	// An error can quote names from the source. Those must not make a command that goes elsewhere, or that does not ask.
	safe := true
	cmd.Flags().Visit(func(f *pflag.Flag) {
		safe = safe && !slices.Contains([]string{"yes", "admin", "config", "env"}, f.Name)
	})
	if cmd.ValidateArgs(cmd.Flags().Args()) == nil {
		return words, safe
	}
	_, arguments, _ := strings.Cut(cmd.Use, " ")
	wanted := strings.FieldsFunc(arguments, func(r rune) bool { return r == ' ' || r == '[' || r == ']' })
	if len(wanted) == 0 || cmd.Flags().NArg() > 0 {
		return nil, false
	}
	if !placeholder.MatchString(wanted[0]) {
		wanted[0] = "POSITION"
	}
	return append(words, wanted[0]), safe
}

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// remedyLine gives a command for a person to read, as it reaches the replica at url.
func remedyLine(c api.Command, url string) string {
	if c.SQL {
		return "on the source: " + c.Line
	}
	line := c.Line + " --admin " + shellWord(url)
	if len(c.Placeholders) > 0 {
		return "fill in " + strings.Join(c.Placeholders, " and ") + ": " + line
	}
	return line
}

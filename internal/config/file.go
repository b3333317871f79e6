package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

const quoteHint = "put the value in single quotes if it starts with one of * & ! @ % # ` [ {"

var (
	keyText     = regexp.MustCompile(`^[\w.-]*`)
	placeholder = regexp.MustCompile(`\$\{[A-Za-z_]\w*(:?[-?][^}]*)?\}`)
	anchorName  = regexp.MustCompile(`anchor '.*' referenced`)
	oddSpace    = regexp.MustCompile(`(?m)^ *([\w.]+:|-)?\x{a0}`)
)

// hiddenMistakes are hard to see in a file, and the parser does not name them.
var hiddenMistakes = []struct {
	line    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^[ -]*\t.*`), "YAML does not allow a tab here; indent with spaces"},
	{regexp.MustCompile("(?m)^ *```.*"), "this is a Markdown fence, not YAML; remove the lines of backticks"},
}

// A file collects the values of a YAML document. It walks the nodes instead of
// decoding them, to keep line numbers and to leave a password such as 007 as text.
type file struct {
	path   string
	keys   []key
	values layer
	lines  map[string]int // of the keys seen, with a value or not
}

func fileLayer(path string) (layer, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings file %s: %w", path, err)
	}
	f := &file{path: path, keys: settable(), values: layer{}, lines: map[string]int{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return f.values, nil
		} else if err != nil {
			return nil, syntaxError(path, text, err)
		}
		root := doc.Content[0]
		if len(f.lines) > 0 && !isNull(root) {
			return nil, fmt.Errorf("%s: a second YAML document starts here; remove the --- above it", f.at(root))
		}
		if err := f.section("", root); err != nil {
			return nil, err
		}
	}
}

func syntaxError(path string, text []byte, cause error) error {
	for _, mistake := range hiddenMistakes {
		if line := lineAtFault(text, mistake.line, cause); line > 0 {
			return fmt.Errorf("%s, line %d: %s", path, line, mistake.message)
		}
	}
	// The parser takes this one for text, and stumbles only on a later line.
	if at := oddSpace.FindIndex(text); at != nil {
		return fmt.Errorf("%s, line %d: this has a no-break space, as text from a web page does; type a plain space", path, lineOf(text, at[0]))
	}
	return fmt.Errorf("%s: %s", path, explainSyntax(cause))
}

// lineAtFault returns the suspect line that caused a syntax error, or zero. The
// parser often names another line, and some tabs are allowed. So a line is at
// fault if the error first appears with it.
func lineAtFault(text []byte, suspect *regexp.Regexp, cause error) int {
	failsBefore := func(end int) bool {
		decoder := yaml.NewDecoder(bytes.NewReader(text[:end]))
		for {
			if err := decoder.Decode(new(yaml.Node)); err != nil {
				return err.Error() == cause.Error()
			}
		}
	}
	lines := suspect.FindAllIndex(text, -1)
	i := sort.Search(len(lines), func(i int) bool { return failsBefore(lines[i][1]) })
	if i == len(lines) || failsBefore(lines[i][0]) {
		return 0
	}
	return lineOf(text, lines[i][0])
}

func lineOf(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func explainSyntax(err error) string {
	// The parser quotes an unknown alias, which may be a password that starts with *.
	text := anchorName.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "alias")
	if strings.Contains(text, "UTF-8") || strings.Contains(text, "control characters") {
		return text + "; save the file as UTF-8 text"
	}
	return text + "; indent with spaces, leave one after each colon, and " + quoteHint
}

// section reads the keys under prefix, which is empty or ends in a dot.
func (f *file) section(prefix string, n *yaml.Node) error {
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		example := f.keys[f.firstUnder(prefix)].name
		return fmt.Errorf("%s: expected keys such as %s here, each followed by a colon and a plain space", f.at(n), example)
	}
	for pair := range slices.Chunk(n.Content, 2) {
		label, content := pair[0], resolve(pair[1])
		name := prefix + label.Value
		var err error
		if i := slices.IndexFunc(f.keys, func(k key) bool { return k.name == name }); i >= 0 {
			err = f.setting(f.keys[i], label, content)
		} else if f.firstUnder(name+".") >= 0 {
			err = f.section(name+".", content)
		} else {
			err = f.unknown(prefix, label)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *file) firstUnder(prefix string) int {
	return slices.IndexFunc(f.keys, func(k key) bool { return strings.HasPrefix(k.name, prefix) })
}

func (f *file) unknown(prefix string, label *yaml.Node) error {
	// In {password:secret} the whole entry is the key, so quote only its start.
	word := keyText.FindString(label.Value)
	if word != label.Value {
		return fmt.Errorf("%s: unknown key %s%s…; a key is made of ASCII letters, _ and dots, "+
			"indented with plain spaces and followed by a colon and a space",
			f.at(label), prefix, word)
	}
	if near := nearest(prefix + word); near != "" {
		return fmt.Errorf("%s: unknown key %s%s; did you mean %s?", f.at(label), prefix, word, near)
	}
	return fmt.Errorf("%s: unknown key %s%s; binlogd run --help lists the settings", f.at(label), prefix, word)
}

func (f *file) setting(k key, label, n *yaml.Node) error {
	if line, ok := f.lines[k.name]; ok {
		return fmt.Errorf("%s: %s is already set on line %d", f.at(label), k.name, line)
	}
	f.lines[k.name] = label.Line

	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode && k.is(list) {
		items = n.Content
	}
	var texts []string
	for _, item := range items {
		item = resolve(item)
		switch {
		case item.Kind != yaml.ScalarNode:
			return fmt.Errorf("%s: %s takes a plain value; %s", f.at(item), k.name, quoteHint)
		case swallowed(k, label, item):
			return fmt.Errorf("%s: YAML does not read the value of %s as text; %s", f.at(label), k.name, quoteHint)
		case placeholder.MatchString(item.Value):
			return fmt.Errorf("%s: ${…} is not expanded in %s; set the variable %s instead", f.at(item), k.name, variable(k.name))
		case !isNull(item):
			texts = append(texts, item.Value)
		}
	}
	if len(texts) > 0 {
		f.values[k.name] = value{strings.Join(texts, ","), f.at(label)}
	}
	return nil
}

// swallowed reports whether YAML took what was meant as a value for a tag, an
// anchor or, in the case of a secret, a comment.
func swallowed(k key, label, n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 && (n.Value == "" || !strings.HasPrefix(n.Tag, "!!")) {
		return true
	}
	comment := label.LineComment + n.LineComment
	return isNull(n) && (n.Anchor != "" || k.is(secret) && len(comment) > 1 && comment[1] != ' ')
}

func (f *file) at(n *yaml.Node) string { return fmt.Sprintf("%s, line %d", f.path, n.Line) }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

package manual

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const root = "../.."

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	repo := os.DirFS(root)
	links, err := findLinks(repo)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range links {
		if _, err := follow(repo, l.target); err != nil {
			t.Errorf("%s refers to %s: %v", l.from, l.target, err)
		}
	}
	for _, name := range []string{"README.md", "configs/alerts.yaml"} {
		if !slices.ContainsFunc(links, func(l link) bool { return l.from == name }) {
			t.Errorf("found no link in %s, so the search is at fault", name)
		}
	}
}

func TestReleasedLinksLeadToTheirSections(t *testing.T) {
	repo := os.DirFS(root)
	for released, present := range releasedLinks(t) {
		text, err := follow(repo, released)
		if err != nil {
			t.Errorf("%s was released: %v", released, err)
			continue
		}
		page, _, _ := strings.Cut(released, "#")
		if released != present && !slices.Contains(markdownTargets(page, text), present) {
			t.Errorf("%s was released, and does not lead on to %s", released, present)
		}
	}
}

func TestTheReadmeListsEveryPageByFolder(t *testing.T) {
	repo := os.DirFS(root)
	table, err := follow(repo, "README.md#manual")
	if err != nil {
		t.Fatal(err)
	}
	listed := slices.DeleteFunc(markdownTargets("README.md", table), func(page string) bool { return !strings.HasPrefix(page, "docs/") })

	released := releasedLinks(t)
	err = fs.WalkDir(repo, "docs", func(name string, _ fs.DirEntry, err error) error {
		present, wasReleased := released[name]
		moved := wasReleased && present != name
		if path.Ext(name) == ".md" && !moved && !slices.Contains(listed, name) {
			t.Errorf("the README's table lacks %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}

	var folders []string
	for _, page := range listed {
		folders = append(folders, path.Dir(page))
	}
	want := []string{"docs/start", "docs/consume", "docs/operate", "docs/reference", "docs/develop"}
	if got := slices.Compact(folders); !slices.Equal(got, want) {
		t.Errorf("the README's table goes through %q, want %q", got, want)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	const page = "# Title\n\n## 1. `Set` it, now\n\n## Twice\n\n## Twice\n\n```sh\n# comment\n```\n"
	for _, c := range []struct {
		name, file, text string
		broken           bool
	}{
		{"a page", "README.md", "[a](docs/a/page.md)", false},
		{"a heading with punctuation", "docs/b/b.md", "[a](../a/page.md#1-set-it-now)", false},
		{"a repeated heading", "README.md", "[a](docs/a/page.md#twice-1)", false},
		{"a missing page", "README.md", "[a](docs/page.md)", true},
		{"a missing heading", "README.md", "[`a`](docs/a/page.md#thrice)", true},
		{"a missing heading of the same page", "README.md", "# Title\n[a](#other)", true},
		{"a comment in a code block", "README.md", "[a](docs/a/page.md#comment)", true},
		{"a path from the wrong folder", "docs/b/b.md", "[a](docs/a/page.md)", true},
		{"a missing image", "README.md", "![a](a.png)", true},
		{"a link definition", "README.md", "[a]: docs/page.md", true},
		{"a missing package", "README.md", "See `internal/gone`.", true},
		{"a sound alert", "configs/alerts.yaml", "runbook: docs/a/page.md#twice", false},
		{"an alert", "configs/alerts.yaml", "runbook: docs/a/page.md#thrice", true},
		{"a message", "internal/a.go", `errors.New("see docs/page.md")`, true},
		{"the status page", "internal/page/index.html", `<a href="docs/page.md">`, true},
		{"a schema", "api/a.json", `{"description": "See docs/page.md."}`, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			repo := fstest.MapFS{"docs/a/page.md": {Data: []byte(page)}, c.file: {Data: []byte(c.text)}}
			links, err := findLinks(repo)
			if err != nil || len(links) != 1 {
				t.Fatalf("found %v, %v; want one link", links, err)
			}
			if _, err := follow(repo, links[0].target); (err != nil) != c.broken {
				t.Errorf("following %s gave %v; want broken = %t", links[0].target, err, c.broken)
			}
		})
	}
}

// releasedLinks maps each link that a release has had to the present place of its section.
func releasedLinks(t *testing.T) map[string]string {
	t.Helper()
	data, err := os.ReadFile("testdata/released.txt")
	if err != nil {
		t.Fatal(err)
	}
	links := map[string]string{}
	for line := range strings.Lines(string(data)) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0 || fields[0] == "#":
		case len(fields) == 2:
			links[fields[0]] = fields[1]
		default:
			t.Fatalf("want two links in the line %q", line)
		}
	}
	if len(links) == 0 {
		t.Fatal("no released link is listed")
	}
	return links
}

// Package manual tests that the links to, from and within the manual lead somewhere. It needs no server, network or git history.
package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("``.+?``|`[^`]+`")
	heading   = regexp.MustCompile(`^#{1,6} +(.+)`)
	// markdownLink matches the target of an inline link, an image or a link definition.
	markdownLink = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN_ -]`)
	// manualPage matches how alerts, messages and comments name a page: by its path from the repository's root.
	manualPage = regexp.MustCompile(`\bdocs/[\w/-]+\.md(?:#[\w-]+)?`)
	// sourcePath matches a code span with which the manual names a file or folder of the code.
	sourcePath = regexp.MustCompile("`((?:cmd|election|internal|pkg|sink|test)/[\\w./-]*)`")
)

// link leads from a file to a target, which is a path from the repository's root with an optional anchor.
type link struct{ from, target string }

// findLinks returns the links in every file that is not built or installed.
// It leaves out this package, whose examples are broken on purpose.
func findLinks(repo fs.FS) ([]link, error) {
	generated := []string{".git", ".tools", ".venv", "__pycache__", "bin", "binlogd-data", "dist", "node_modules", "target"}
	var links []link
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains(generated, entry.Name()) || name == "test/manual"):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		data, err := fs.ReadFile(repo, name)
		if err != nil {
			return err
		}
		for _, target := range targets(name, string(data)) {
			links = append(links, link{from: name, target: target})
		}
		return nil
	})
	return links, err
}

// targets returns what the text of the file name refers to.
func targets(name, text string) []string {
	if strings.ContainsRune(text, 0) {
		return nil // a binary file
	}
	if path.Ext(name) != ".md" {
		return manualPage.FindAllString(text, -1)
	}
	found := markdownTargets(name, text)
	for _, match := range sourcePath.FindAllStringSubmatch(text, -1) {
		found = append(found, path.Clean(match[1]))
	}
	return found
}

// markdownTargets returns the targets of the relative links in a text of the page name.
func markdownTargets(name, text string) []string {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), "")
	var found []string
	for _, match := range markdownLink.FindAllStringSubmatch(prose, -1) {
		switch target := match[1]; {
		case strings.Contains(target, "://"):
		case strings.HasPrefix(target, "#"):
			found = append(found, name+target)
		default:
			found = append(found, path.Join(path.Dir(name), target))
		}
	}
	return found
}

// follow returns the text of the section that target names. Without an anchor, that is a page's first section.
// The text is empty for a folder, and for a file that is not Markdown.
func follow(repo fs.FS, target string) (string, error) {
	name, anchor, hasAnchor := strings.Cut(target, "#")
	if path.Ext(name) != ".md" && !hasAnchor {
		_, err := fs.Stat(repo, name)
		return "", err
	}
	data, err := fs.ReadFile(repo, name)
	if err != nil {
		return "", err
	}
	for _, s := range sections(string(data)) {
		if !hasAnchor || s.anchor == anchor {
			return s.text, nil
		}
	}
	return "", errors.New("the page has no such heading")
}

// section is the text between one heading and the next.
type section struct{ anchor, text string }

// sections splits a page at its headings, and makes their anchors as GitHub does.
func sections(page string) []section {
	var all []section
	uses := map[string]int{}
	for line := range strings.Lines(codeBlock.ReplaceAllString(page, "")) {
		match := heading.FindStringSubmatch(line)
		if match == nil {
			if len(all) > 0 {
				all[len(all)-1].text += line
			}
			continue
		}
		title := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := title
		if n := uses[title]; n > 0 {
			anchor = fmt.Sprintf("%s-%d", title, n)
		}
		uses[title]++
		all = append(all, section{anchor: anchor})
	}
	return all
}

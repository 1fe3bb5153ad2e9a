package layout_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a Markdown page without its blocks of code.
func prose(tree fs.FS, page string) (string, error) {
	text, err := fs.ReadFile(tree, page)
	return codeBlock.ReplaceAllString(string(text), ""), err
}

// resolves reports whether a link on a page leads somewhere. Other sites pass.
func resolves(tree fs.FS, page, target string) bool {
	u, err := url.Parse(target)
	if err != nil || u.IsAbs() {
		return err == nil
	}
	if u.Path != "" {
		page = path.Join(path.Dir(page), u.Path)
	}
	if u.Fragment == "" || path.Ext(page) != ".md" {
		_, err := fs.Stat(tree, page)
		return err == nil
	}
	text, err := prose(tree, page)
	return err == nil && slices.ContainsFunc(heading.FindAllStringSubmatch(text, -1), func(h []string) bool {
		return u.Fragment == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
	})
}

func brokenLinks(t *testing.T, tree fs.FS) (broken []string) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(page string, entry fs.DirEntry, err error) error {
		if page == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || path.Ext(page) != ".md" {
			return err
		}
		text, err := prose(tree, page)
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
			if !resolves(tree, page, match[1]) {
				broken = append(broken, fmt.Sprintf("%s: %s", page, match[1]))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return broken
}

func TestLinksInMarkdownResolve(t *testing.T) {
	for _, broken := range brokenLinks(t, os.DirFS("../..")) {
		t.Errorf("broken link in %s", broken)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	tree := fstest.MapFS{
		"README.md": {Data: []byte("# Top\n[a](docs/a.md#the-sdks-calls) [b](#top) [c](docs) [d](https://example.com/x) `f[T](x)`\n" +
			"[e](docs/b.md) [f](docs/a.md#comment)")},
		"docs/a.md": {Data: []byte("## The SDK's `calls`\n```\n# comment\nf[T](x)\n```\n[up](../README.md) [g](#top)")},
	}
	want := []string{"README.md: docs/b.md", "README.md: docs/a.md#comment", "docs/a.md: #top"}
	if got := brokenLinks(t, tree); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

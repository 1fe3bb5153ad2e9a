package shop_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestDocsShowOnlyCodeThatRuns(t *testing.T) {
	read := func(patterns ...string) (text string) {
		for _, pattern := range patterns {
			files, _ := filepath.Glob(pattern)
			for _, file := range files {
				data, err := os.ReadFile(file)
				if err != nil {
					t.Fatal(err)
				}
				text += strings.ReplaceAll(string(data), "\r", "")
			}
		}
		return text
	}
	code := read("*.go", "diagrams/*", "diagramtest/*")
	blocks := regexp.MustCompile("(?s)```(?:go|plantuml)\n(.*?)```").FindAllStringSubmatch(read("../../docs/test-kit.md", "../../docs/diagrams.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the docs have no code")
	}
	for _, block := range blocks {
		if !strings.Contains(code, block[1]) {
			t.Errorf("this is not in the example:\n%s", block[1])
		}
	}
}

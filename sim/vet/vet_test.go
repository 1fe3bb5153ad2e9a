package vet

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestFindsWhatTheCommentsWantAndNoMore(t *testing.T) {
	report, err := Check(t.Context(), "testdata", "./...")
	if err != nil {
		t.Fatal(err)
	}
	var checked []string
	for _, p := range slices.Concat(report.Simulated, []string{"|"}, report.Real) {
		checked = append(checked, path.Base(p))
	}
	if got := strings.Join(checked, " "); got != "env bad helper | mixed" {
		t.Errorf("simulated | real packages: %s", got)
	}

	wanted := map[string]string{}
	files, _ := filepath.Glob("testdata/*/*.go")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if m := regexp.MustCompile(`/[/*] want (.*?)( \*/|$)`).FindStringSubmatch(line); m != nil {
				wanted[fmt.Sprint(filepath.Base(file), ":", i+1)] = m[1]
			}
		}
	}
	for _, f := range report.Findings {
		place := fmt.Sprint(filepath.Base(f.File), ":", f.Line)
		if want, ok := wanted[place]; !ok || !strings.Contains(f.Message, want) {
			t.Errorf("%v; want %q", f, want)
		}
		delete(wanted, place)
	}
	for place, want := range wanted {
		t.Errorf("%s: nothing found; want %q", place, want)
	}
}

func TestPackageThatIsAskedForIsChecked(t *testing.T) {
	for _, pattern := range []string{"./unrelated", "./unrelated/..."} {
		if report, err := Check(t.Context(), "testdata", pattern); err != nil || len(report.Findings) != 1 {
			t.Errorf("%s: findings %v, error %v", pattern, report.Findings, err)
		}
	}
}

func TestMissingPackageIsAnError(t *testing.T) {
	if _, err := Check(t.Context(), "testdata", "./absent"); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v", err)
	}
}

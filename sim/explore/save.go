package explore

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sequencer/sequencer/sim"
)

// DefaultDir is where failing plans go unless told otherwise.
const DefaultDir = "sim-out"

var notInFileNames = regexp.MustCompile(`[^a-z0-9]+`)

// Save writes the failure's plan into a directory, and sets Plan to its path.
func (f *Failure) Save(dir string) error {
	name := strings.Trim(notInFileNames.ReplaceAllString(strings.ToLower(f.Invariant), "-"), "-")
	path := filepath.Join(dir, fmt.Sprintf("%.60s-%d.plan", name, f.Seed))
	if err := WriteFile(path, []byte(Comment(&f.Failure)+f.PlanText)); err != nil {
		return err
	}
	f.Plan = path
	return nil
}

// Comment is the heading of a saved plan, which says how it failed.
func Comment(f *sim.Failure) string {
	sentence, _, _ := strings.Cut(f.Message, "\n")
	return "# " + strings.Join(strings.Fields(f.Invariant+": "+sentence), " ") + "\n"
}

// WriteFile replaces a file in one step, and makes the directories above it.
func WriteFile(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o644) // such as /dev/stdout
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temporary := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, data, 0o644); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

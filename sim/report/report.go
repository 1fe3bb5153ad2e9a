// Package report writes pages for people: a simulated Run with its timeline, an
// Exploration with its failures and coverage, and a Live run of real processes
// with its latencies. Each is one HTML file that loads nothing else.
//
// Of this module it imports only sim and the packages below it.
//
//sim:real it only reads what a run left behind
package report

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/internal/words"
)

//go:embed assets
var assets embed.FS

// A Fact is a name and a value for the top of a page.
type Fact struct{ Name, Value string }

func render(w io.Writer, page string, data any) error {
	t, err := template.New(page).Funcs(template.FuncMap{
		"style":   func() (template.CSS, error) { return asset[template.CSS]("style.css") },
		"script":  func(name string) (template.JS, error) { return asset[template.JS](name + ".js") },
		"seconds": seconds,
		"count":   words.Grouped,
	}).ParseFS(assets, "assets/page.html", "assets/"+page)
	if err != nil {
		return err
	}
	return t.Execute(w, data)
}

func asset[T ~string](name string) (T, error) {
	text, err := assets.ReadFile("assets/" + name)
	return T(text), err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.6f s", d.Seconds()) }

// evidence is a checker's result, ready for a page.
type evidence struct {
	Anomalies []check.Anomaly
	Picture   string
}

func evidenceOf(r *check.Result) (evidence, error) {
	if r == nil {
		return evidence{}, nil
	}
	var picture strings.Builder
	if r.Picture != nil {
		if err := r.Picture(&picture); err != nil {
			return evidence{}, fmt.Errorf("draw the history: %w", err)
		}
	}
	return evidence{r.Anomalies, picture.String()}, nil
}

// WriteFile writes a page, or anything else, to a file. The file is left alone
// unless write succeeds.
func WriteFile(path string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return explore.WriteFile(path, content.Bytes())
}

// Package diagram draws a simulated run as a sequence diagram, in PlantUML or
// Mermaid. Of this module it imports only sim.
package diagram

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequencer/sequencer/sim"
)

// A Format is a language of diagrams.
type Format string

// The formats.
const (
	PlantUML Format = "plantuml"
	Mermaid  Format = "mermaid"
)

// FormatOf returns the format that a file's extension stands for.
func FormatOf(path string) Format {
	if extension := strings.ToLower(filepath.Ext(path)); extension == ".mmd" || extension == ".mermaid" {
		return Mermaid
	}
	return PlantUML
}

// DefaultLimit is a number of events that renderers take and people can read.
const DefaultLimit = 200

// A Drawing collects a trace. Hand its Add to World.Trace.
type Drawing struct {
	Title string
	// Processes, if any, are the only ones drawn.
	Processes []string
	// Limit, unless 0, is how many events are drawn. They are the latest, but
	// up to half are kept for operations, faults and changes of role.
	Limit int

	arrows, notes []entry
	count         int
	roles         map[string]sim.State // of the processes that have started
}

type entry struct {
	sim.Event
	order int
}

func (e entry) isArrow() bool {
	return slices.Contains([]sim.Kind{sim.KindMessage, sim.KindDatagram, sim.KindRequest, sim.KindResponse}, e.Kind)
}

func (d *Drawing) shows(process string) bool {
	return len(d.Processes) == 0 || process == "" || slices.Contains(d.Processes, process)
}

// Add takes the next event.
func (d *Drawing) Add(event sim.Event) {
	e := entry{event, d.count}
	switch {
	case !e.isArrow():
		if e.Kind == sim.KindFailure && !d.shows(e.Process) {
			e.Process = ""
		}
		if e.Text = d.noteText(event); e.Text == "" || !d.shows(e.Process) {
			return
		}
		d.notes = append(d.notes, e)
	case d.shows(e.Process) && d.shows(e.Peer):
		d.arrows = append(d.arrows, e)
	default:
		return
	}
	d.count++
	switch {
	case d.Limit == 0 || len(d.arrows)+len(d.notes) <= d.Limit:
	case len(d.arrows) > d.Limit/2:
		d.arrows = d.arrows[1:]
	default:
		d.notes = d.notes[1:]
	}
}

// noteText is empty for an event that is not worth a note.
func (d *Drawing) noteText(e sim.Event) string {
	if d.roles == nil {
		d.roles = map[string]sim.State{}
	}
	before, started := d.roles[e.Process]
	switch e.Kind {
	case sim.KindBoot:
		if d.roles[e.Process] = (sim.State{}); started {
			return "restarts"
		}
	case sim.KindState:
		if role := (sim.State{Role: e.State.Role, Term: e.State.Term}); role != before {
			d.roles[e.Process] = role
			return role.String()
		}
	case sim.KindExit, sim.KindOp, sim.KindNote:
		return e.Text
	case sim.KindFault, sim.KindHeal, sim.KindFailure:
		return string(e.Kind) + ": " + e.Text
	}
	return ""
}

// Write writes the diagram. A message stands where it arrived.
func (d *Drawing) Write(w io.Writer, format Format) error {
	s := syntaxOf(format)
	entries := slices.Concat(d.arrows, d.notes)
	slices.SortFunc(entries, func(a, b entry) int { return a.order - b.order })
	var names []string
	for _, e := range entries {
		if e.isArrow() {
			names = append(names, e.Peer)
		}
		names = append(names, e.Process)
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "" }); len(names) == 0 {
		names = []string{"world"}
	}
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	line(s.begin, s.escape(cmp.Or(d.Title, "a run")))
	ids, all := map[string]string{}, []string(nil)
	for _, name := range names {
		if ids[name] == "" {
			ids[name] = identifier(name, len(all)+1)
			all = append(all, ids[name])
			line(s.participant, ids[name], strings.ReplaceAll(s.escape(name), `"`, "'"))
		}
	}
	ids[""] = strings.Join(slices.Compact([]string{all[0], all[len(all)-1]}), ",")
	if left := d.count - len(entries); left > 0 {
		line(s.note, ids[""], fmt.Sprintf("%d earlier events are left out", left))
	}
	for _, e := range entries {
		text := s.escape(fmt.Sprintf("%.4fs %s", e.At.Seconds(), headline(e.Text)))
		switch {
		case e.Kind == sim.KindResponse:
			line(s.response, ids[e.Peer], ids[e.Process], text)
		case e.isArrow():
			line(s.request, ids[e.Peer], ids[e.Process], text)
		default:
			line(s.note, ids[e.Process], text)
		}
	}
	_, err := io.WriteString(w, out.String()+s.end)
	return err
}

// headline is the first line of a text, cut to a width that fits a page.
func headline(text string) string {
	const width = 120
	text, _, _ = strings.Cut(text, "\n")
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return text
}

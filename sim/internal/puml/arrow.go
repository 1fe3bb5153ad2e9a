package puml

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

const (
	word = `(?:"[^"]+"|[\pL\pN_.@]+)`
	name = word + `(?:\s*\bas\b\s*` + word + `)?`
)

// The groups of arrow.
const (
	leftParty = iota + 1
	leftTip
	leftHead
	shaft
	rightHead
	rightTip
	rightParty
	effect
	label
)

var (
	arrow = pattern(`^(` + name + `|[\[?]|)\s*(\b[ox])?(<<?|//?|\\\\?)?(?:\(\d+\))?(-+(?:\[[^\]]*\])?-*|\[[^\]]*\]-+)(>>?|//?|\\\\?)?(?:\(\d+\))?` +
		`([ox]\b)?\s*(` + name + `|[\]?]|)\s*([-+*! ]*)(?:#\w+)?\s*(?:\[\[.*?\]\])?\s*(?::\s*(.*))?$`)
	firstWord  = pattern(`^` + word)
	alias      = pattern(`^(` + word + `)\s*\bas\b\s*(` + word + `)$`)
	markup     = pattern(`"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|\\[nlrt]|\*\*|</?(?:[bius]|color|size|font|back)\b[^>]*>`)
	monospaced = pattern(`^""([\pL\pN].*)""$`)
	numbering  = pattern(`^\d+(\.\d+)*[.:)]\s+`)
)

// outside is the party at the edge of the picture.
const outside = "outside"

func idIn(text string) string { return strings.Trim(firstWord.FindString(text), `"`) }

// party notes a participant, in any of the ways to write one.
func (p *parser) party(text string) Party {
	id, label := idIn(text), ""
	if parts := alias.FindStringSubmatch(text); parts != nil {
		if label, id = parts[1], parts[2]; id[0] == '"' && label[0] != '"' {
			id, label = label, id
		}
		id, label = idIn(id), idIn(label)
	}
	id = cmp.Or(id, outside)
	p.labels[id] = cmp.Or(plain(label), p.labels[id], id)
	return Party{ID: id}
}

// plain drops line breaks and emphasis, except within Go strings.
func plain(text string) string {
	return strings.TrimSpace(markup.ReplaceAllStringFunc(text, func(found string) string {
		switch found[0] {
		case '"', '`':
			return found
		case '\\':
			return " "
		}
		return ""
	}))
}

func (p *parser) arrow(parts []string) error {
	style := strings.ToLower(parts[shaft])
	switch leftward, rightward := parts[leftHead] != "", parts[rightHead] != ""; {
	case strings.ContainsAny(parts[leftTip]+parts[rightTip], "xX"):
		return unsupported("a lost message (x)", "leave out the answer instead")
	case leftward && rightward:
		return unsupported("a two-way arrow", "draw the call and its answer")
	case !leftward && !rightward:
		return errors.New("the arrow has no head")
	case strings.ContainsAny(parts[effect], "*!"):
		return unsupported("create (**) or destroy (!!)", "every participant lives for the whole test")
	case strings.Contains(style, "hidden"):
		return nil
	}
	m := Message{From: p.party(parts[leftParty]), To: p.party(parts[rightParty]), Text: parts[label]}
	if parts[leftHead] != "" {
		m.From, m.To = m.To, m.From
	}
	m.Dashed = strings.Count(style, "-") > 1 || strings.Contains(style, "dashed") || strings.Contains(style, "dotted")
	m = p.add(m)
	if strings.Contains(parts[effect], "-") || p.autoactivate && m.Dashed {
		p.deactivate(m.From.ID)
	}
	if strings.Contains(parts[effect], "+") || p.autoactivate && !m.Dashed {
		p.active = append(p.active, m)
	}
	return nil
}

func (p *parser) add(m Message) Message {
	m.Line, m.Delay, m.Precondition = p.current.number, p.Rest, p.inPrecondition()
	m.Text = numbering.ReplaceAllString(plain(monospaced.ReplaceAllString(m.Text, "$1")), "")
	p.Messages, p.Rest = append(p.Messages, m), 0
	return m
}

func (p *parser) deactivate(id string) {
	for i, m := range slices.Backward(p.active) {
		if m.To.ID == id || id == "" {
			p.active = slices.Delete(p.active, i, i+1)
			return
		}
	}
}

// answer carries out "return", which ends the latest activation.
func (p *parser) answer(text string) error {
	var call Message
	if n := len(p.active); n > 0 {
		call, p.active = p.active[n-1], p.active[:n-1]
	} else if n := len(p.Messages); n > 0 && !p.Messages[n-1].Dashed {
		call = p.Messages[n-1]
	} else {
		return errors.New("return has no activation to end")
	}
	p.add(Message{From: call.To, To: call.From, Dashed: true, Text: text})
	return nil
}

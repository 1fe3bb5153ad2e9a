package puml

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"unicode/utf8"
)

func read(path string) ([]byte, error) {
	text, found := map[string]string{
		"parts/style.puml": "@startuml\n!define Warm #ff8800\n!include setup.puml\n@enduml",
		"parts/setup.puml": "precondition\nA -> B : Setup()\nend",
		"itself.puml":      "!include itself.puml",
	}[path]
	if !found {
		return nil, fs.ErrNotExist
	}
	return []byte(text), nil
}

// summary has each message on a line, as "precondition delay From>To text".
func summary(text string) (string, error) {
	diagrams, err := Parse([]byte(text), read)
	var lines []string
	for _, d := range diagrams {
		for _, m := range d.Messages {
			line := fmt.Sprintf("%s%s%s %s", m.From.Label, map[bool]string{false: ">", true: "~"}[m.Dashed], m.To.Label, m.Text)
			if m.Delay > 0 {
				line = m.Delay.String() + " " + line
			}
			if m.Precondition {
				line = "pre " + line
			}
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "\n"), err
}

const decorated = `Words before the diagram.
@startuml name
!theme plain
!pragma teoz true
' A -> B : a comment
/' A -> B : another,
   of two lines '/
title
  A -> B in a title
end title
skinparam monochrome true
skinparam sequence {
  ArrowColor red
}
<style>
  note { FontSize 9 }
</style>
hide footbox
autonumber 10 5 "<b>[000]"
center footer page 1
box "Inside" #LightBlue
participant "The\nshop" as S <<service>> order 2 #99FF99
end box
ACTOR C as "Customer"
database Store [
  =Store
]
== Begin ==
C -> S : Order("a\nb",\n 2)
activate S #gold
note right : a note: with a colon
note over C, S #aqua
  A -> B : in a note
  end
end note
/ hnote over Store : beside it
group Paying
  S -> Store ++ : **Put**(1) /' why '/
  |||
  ... later ...
  return <color:green>ok</color>
end group
return 2. "done"
legend right
  A -> B
endlegend
@enduml
Words after it.`

var understood = map[string]string{
	decorated: "Customer>The shop Order(\"a\\nb\",  2)\nThe shop>Store Put(1)\nStore~The shop ok\nThe shop~Customer \"done\"",

	"A->B:x\nA->>B\nA -\\ B\nA -// B\nA ->o B\nA o-> B\nA -[#red]> B\nA ->(10) B":  "A>B x" + strings.Repeat("\nA>B", 7),
	"A-->B\nB<--A\nB <<-- A\nA -[#0000FF]->B\nA -[dotted]> B\nB //-- A\nA--->B --": strings.Repeat("A~B\n", 6) + "A~B",

	"box->xray\norder -> oven\nnote -> end":               "box>xray\norder>oven\nnote>end",
	"[-> A : x\n[<- A\nA ->]\n?-> A\n-> A\n[o-> A":        "outside>A x\nA>outside\nA>outside\noutside>A\noutside>A\noutside>A",
	"\"A b\" -> \"C d\" as C : x: y\nC -> Käse":           "A b>C d x: y\nC d>Käse",
	"participant Long as L\nL -> B\nA -[hidden]> B":       "Long>B",
	"A\u00a0-> B : \"\u00a0\"":                            "A>B \"\u00a0\"",
	`A -> B : ""Put("")""`:                                `A>B Put("")`,
	"A -> B : Put(1, \\\n  2)":                            "A>B Put(1, 2)",
	"autoactivate on\nA -> B\nB -> C\nreturn\nreturn 1":   "A>B\nB>C\nC~B\nB~A 1",
	"A -> B ++\nB -> C ++\ndeactivate C\nreturn":          "A>B\nB>C\nB~A",
	"Precondition\ngroup x\nA -> B\nend\nend\nB -> A":     "pre A>B\nB>A",
	"...1m30s...\nA -> B\n... 2 Minutes later…\nA -> B":   "1m30s A>B\n2m0s A>B",
	"...1.5 seconds...\n...20 milliseconds...\nA -> B":    "1.52s A>B",
	"!include parts/style.puml\nactor A Warm\nA -> B":     "pre A>B Setup()\nA>B",
	"@startuml\nA->B\n@enduml\n@startuml\nB->A\n@enduml ": "A>B\nB>A",
}

func TestDiagramsAsPeopleWriteThem(t *testing.T) {
	for text, want := range understood {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n\r\n\t")} {
			if got, err := summary(saved); got != want || err != nil {
				t.Errorf("%q gives (error: %v)\n%s\nwant\n%s", saved, err, got, want)
			}
		}
	}
}

var refused = map[string]string{
	"alt ok":               "alt is not supported",
	"OPT":                  "opt is not supported",
	"loop 3 times":         "loop is not supported",
	"par":                  "par is not supported",
	"break":                "break is not supported",
	"critical":             "critical is not supported",
	"ref over A : x":       "ref is not supported",
	"create C":             "create is not supported",
	"destroy B":            "destroy is not supported",
	"& A -> B":             "& is not supported",
	"{start} A -> B":       "an anchor is not supported",
	"!if true":             "!if is not supported",
	"!$x = 1":              "!$x is not supported",
	"!define F(x) x -> B":  "!define of more than one word is not supported",
	"!include <C4/C4>":     "!include <C4/C4> is not supported",
	"!include absent.puml": "file does not exist",
	"!include itself.puml": "include itself",
	"A ->x B":              "a lost message",
	"A x<- B":              "a lost message",
	"A <-> B":              "a two-way arrow",
	"A -> B ** : new":      "create (**)",
	"A -- B":               "no head",
	"class A":              `cannot read "class A"`,
	"...two days later...": "cannot read the delay",
	"...1,5 s...":          "cannot read the delay",
	"precondition":         "must come before the trigger",
	"group x":              "has no end",
	"note left":            "the note has no end",
	"skinparam x {":        "no closing brace",
	"/' open":              "no closing '/",
	"end":                  "closes no block",
	"return":               "no activation",
	"@startuml":            "has no @enduml",
	"@startmindmap":        "out of place",
}

func TestWhatChangesTheMeaningIsRefusedByName(t *testing.T) {
	for text, want := range refused {
		_, err := summary("A --> B\n\n" + text)
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Line != 3 || !strings.Contains(fault.Reason, want) {
			t.Errorf("%q gives %v, want %q at line 3", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, table := range []map[string]string{understood, refused} {
		for text := range table {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := summary(text)
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Line < 1 || fault.Line > len(text)) {
			t.Fatalf("the error names no line: %v", err)
		}
		if strings.Contains(text, "\r") || !utf8.ValidString(text) {
			return
		}
		if again, errAgain := summary(strings.ReplaceAll(text, "\n", "\r\n")); again != got || fmt.Sprint(err) != fmt.Sprint(errAgain) {
			t.Fatalf("with CRLF it gives %q, %v, and without %q, %v", again, errAgain, got, err)
		}
	})
}

package vet

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

const (
	allowDirective = "//sim:allow"
	realDirective  = "//sim:real"
)

// A waiver silences the findings in a span of a file.
type waiver struct {
	at, from, to token.Pos
	used         bool
}

// directive splits a comment such as "//sim:allow why" into its two parts.
func directive(c *ast.Comment) (name string, reasoned bool) {
	words := strings.Fields(c.Text)
	return words[0], len(words) > 1
}

func markedReal(files []*ast.File) bool {
	return slices.ContainsFunc(files, func(file *ast.File) bool {
		for _, group := range file.Comments {
			for _, c := range group.List {
				if name, reasoned := directive(c); name == realDirective && reasoned && c.Pos() < file.Package {
					return true
				}
			}
		}
		return false
	})
}

func (p *pass) readWaivers(file *ast.File) {
	for _, group := range file.Comments {
		for _, c := range group.List {
			switch name, reasoned := directive(c); {
			case !strings.HasPrefix(name, "//sim:"):
			case name != allowDirective && name != realDirective:
				p.Reportf(c.Pos(), "unknown directive %s; there are %s and %s", name, allowDirective, realDirective)
			case !reasoned:
				p.Reportf(c.Pos(), "%s needs a reason after it", name)
			case name == allowDirective:
				p.waivers = append(p.waivers, p.waiverAt(file, c, group))
			case c.Pos() > file.Package:
				p.Reportf(c.Pos(), "%s belongs above the package clause; for one line or function, use %s", name, allowDirective)
			}
		}
	}
}

// waiverAt covers the comment's line if code precedes it there, and otherwise
// whatever starts on the line below its group.
func (p *pass) waiverAt(file *ast.File, c *ast.Comment, group *ast.CommentGroup) *waiver {
	lines := p.Fset.File(c.Pos())
	line := func(pos token.Pos) int { return lines.PositionFor(pos, false).Line }
	w := &waiver{at: c.Pos()}
	for n := range ast.Preorder(file) {
		switch {
		case n.Pos() < c.Pos() && line(n.Pos()) == line(c.Pos()):
			w.from, w.to = n.Pos(), c.Pos()
			return w
		case line(n.Pos()) == line(group.End())+1:
			w.from, w.to = n.Pos(), n.End()
			return w
		}
	}
	return w
}

package vet

import (
	"go/ast"
	"go/types"
	"regexp"

	"golang.org/x/tools/go/ast/inspector"
)

var (
	mapIterator  = regexp.MustCompile(`^(golang\.org/x/exp/)?maps\.(Keys|Values|All)$`)
	collector    = regexp.MustCompile(`^slices\.(Collect|AppendSeq)$`)
	ignoresOrder = regexp.MustCompile(`^(len|slices\.(Sorted.*|Max|Min|Contains)|maps\.(Collect|Insert))$`)
	sortsInPlace = regexp.MustCompile(`^(slices\.Sort(|Func|StableFunc)|sort\.(Sort|Stable|Slice|SliceStable|Strings|Ints|Float64s))$`)
)

func (p *pass) checkRange(c inspector.Cursor, loop *ast.RangeStmt) {
	t := p.TypesInfo.TypeOf(loop.X)
	if _, ok := t.Underlying().(*types.Chan); ok {
		p.checkChannel(c)
	}
	if !isMap(t) && !mapIterator.MatchString(p.callee(loop.X)) || loop.Key == nil {
		return
	}
	if reason := p.dependsOnOrder(c, loop); reason != "" {
		p.report(loop, "a map is ranged over in random order, and this loop %s; %s", reason, useSorted)
	}
}

// isMap also knows a type parameter such as M ~map[K]V.
func isMap(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Map:
		return true
	case *types.Union:
		return isMap(t.Term(0).Type())
	case *types.Interface:
		return t.NumEmbeddeds() > 0 && isMap(t.EmbeddedType(0))
	}
	return false
}

// checkMapIterator follows maps.Keys and its kin to where the order is used.
func (p *pass) checkMapIterator(c inspector.Cursor, call *ast.CallExpr) {
	name := p.callee(call)
	if !mapIterator.MatchString(name) {
		return
	}
	user := c.Parent()
	if _, ranged := user.Node().(*ast.RangeStmt); ranged {
		return
	}
	if collector.MatchString(p.callee(user.Node())) {
		user = user.Parent()
	}
	if ignoresOrder.MatchString(p.callee(user.Node())) {
		return
	}
	if assign, ok := user.Node().(*ast.AssignStmt); ok && len(assign.Lhs) == 1 && p.sortedAfter(user, types.ExprString(assign.Lhs[0])) {
		return
	}
	p.report(call, "%s yields in random order; %s", name, useSorted)
}

// sortedAfter reports whether the first statement after c that uses the slice
// sorts it. Another loop that collects into it may come between.
func (p *pass) sortedAfter(c inspector.Cursor, slice string) bool {
	for {
		next, ok := c.NextSibling()
		if !ok {
			c = c.Parent()
			switch c.Node().(type) {
			case *ast.FuncDecl, *ast.FuncLit, *ast.File:
				return false
			}
			continue
		}
		c = next
		if statement, ok := c.Node().(*ast.ExprStmt); ok && sortsInPlace.MatchString(p.callee(statement.X)) && mentions(statement, slice) {
			return true
		}
		if p.readsOrder(c.Node(), slice) {
			return false
		}
	}
}

func (p *pass) readsOrder(root ast.Node, slice string) (reads bool) {
	ast.Inspect(root, func(n ast.Node) bool {
		if assign, ok := n.(*ast.AssignStmt); ok && p.callee(assign.Rhs[0]) == "append" && types.ExprString(assign.Lhs[0]) == slice {
			return false
		}
		if e, ok := n.(ast.Expr); ok && types.ExprString(e) == slice {
			reads = true
		}
		return p.callee(n) != "len"
	})
	return reads
}

func mentions(root ast.Node, expression string) bool {
	for n := range ast.Preorder(root) {
		if e, ok := n.(ast.Expr); ok && types.ExprString(e) == expression {
			return true
		}
	}
	return false
}

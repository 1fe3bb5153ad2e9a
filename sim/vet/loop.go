package vet

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"
)

// An update is a way of changing a variable in which any order of the changes
// gives the same result, so long as the loop uses no other way and does not read
// the variable. Those without a constant here are spelt as in the source.
type update string

const (
	updateOwnCell update = "[key]"  // each iteration has a cell of its own
	updateCollect update = "append" // and the slice is sorted afterwards
	updateDelete  update = "delete"
	updateSum     update = "+"
)

// A mapLoop is the proof, in progress, that a loop cannot depend on its order.
type mapLoop struct {
	*pass
	loop    *ast.RangeStmt
	key     types.Object // nil if the loop has no distinct key
	targets []string
	updates map[string]update
	reads   []ast.Expr
	exit    string // how the loop may end early
	reason  string
}

// dependsOnOrder says why the order of a loop may matter, or returns "".
func (p *pass) dependsOnOrder(c inspector.Cursor, loop *ast.RangeStmt) string {
	l := mapLoop{pass: p, loop: loop, updates: map[string]update{}}
	if loop.Tok == token.ASSIGN {
		return "leaves its last entry in a variable"
	}
	if id, ok := loop.Key.(*ast.Ident); ok && !strings.HasSuffix(p.callee(loop.X), ".Values") {
		l.key = p.TypesInfo.Defs[id]
	}
	l.statement(loop.Body, false)
	for _, e := range l.reads {
		l.checkRead(e)
	}
	for _, target := range l.targets {
		switch how := l.updates[target]; {
		case how == updateCollect && !p.sortedAfter(c, target):
			l.fail("appends to %s, which is not sorted before it is used", target)
		case l.exit != "" && !strings.HasPrefix(string(how), "="):
			l.fail("can stop after changing %s for only some entries", target)
		}
	}
	if l.exit != "" && len(l.targets) > 1 {
		l.fail("can stop after setting only some of its variables")
	}
	return l.reason
}

func (l *mapLoop) fail(format string, args ...any) {
	l.reason = cmp.Or(l.reason, fmt.Sprintf(format, args...))
}

func (l *mapLoop) read(expressions ...ast.Expr) {
	for _, e := range expressions {
		if e != nil {
			l.reads = append(l.reads, e)
		}
	}
}

// statement takes in s. If nested, a plain break does not leave the map's loop.
func (l *mapLoop) statement(s ast.Stmt, nested bool) {
	all := func(nested bool, statements ...ast.Stmt) {
		for _, s := range statements {
			l.statement(s, nested)
		}
	}
	switch s := s.(type) {
	case nil, *ast.EmptyStmt:
	case *ast.BlockStmt:
		all(nested, s.List...)
	case *ast.IfStmt:
		if !l.extremum(s) {
			l.read(s.Cond)
			all(nested, s.Init, s.Body, s.Else)
		}
	case *ast.ForStmt:
		l.read(s.Cond)
		all(true, s.Init, s.Post, s.Body)
	case *ast.RangeStmt:
		l.read(s.X)
		all(true, s.Body)
	case *ast.SwitchStmt:
		l.read(s.Tag)
		all(true, s.Init, s.Body)
	case *ast.CaseClause:
		l.read(s.List...)
		all(true, s.Body...)
	case *ast.DeclStmt:
		for _, spec := range s.Decl.(*ast.GenDecl).Specs {
			if values, ok := spec.(*ast.ValueSpec); ok {
				l.read(values.Values...)
			}
		}
	case *ast.BranchStmt:
		if s.Label != nil || s.Tok == token.BREAK && !nested {
			l.stop(s.Tok.String())
		}
	case *ast.ReturnStmt:
		results := "return"
		for _, e := range s.Results {
			if !l.constant(e) {
				l.fail("returns %s from whichever entry comes first", types.ExprString(e))
			}
			results += " " + types.ExprString(e)
		}
		l.stop(results)
	case *ast.IncDecStmt:
		l.arithmetic(s.X, updateSum)
	case *ast.AssignStmt:
		l.assign(s)
	case *ast.ExprStmt:
		if call, _ := s.X.(*ast.CallExpr); l.callee(s.X) == "delete" {
			l.change(&ast.IndexExpr{X: call.Args[0], Index: call.Args[1]}, updateDelete)
		} else {
			l.read(s.X)
		}
	default:
		l.fail("has a statement on line %d whose effect may depend on the order", l.Fset.Position(s.Pos()).Line)
	}
}

func (l *mapLoop) stop(how string) {
	if l.exit != "" && l.exit != how {
		l.fail("ends in a way that depends on which entry comes first")
	}
	l.exit = how
}

func (l *mapLoop) constant(e ast.Expr) bool {
	if literal, ok := e.(*ast.CompositeLit); ok {
		return len(literal.Elts) == 0
	}
	v := l.rootVariable(e)
	sentinel := v != nil && v.Pkg() != nil && v.Parent() == v.Pkg().Scope() && types.Identical(v.Type(), types.Universe.Lookup("error").Type())
	return l.TypesInfo.Types[e].Value != nil || l.TypesInfo.Types[e].IsNil() || sentinel
}

// extremum takes in "if x > best { best = x }" and its mirror images.
func (l *mapLoop) extremum(s *ast.IfStmt) bool {
	test, ok := s.Cond.(*ast.BinaryExpr)
	if !ok || s.Init != nil || s.Else != nil || len(s.Body.List) != 1 {
		return false
	}
	assign, ok := s.Body.List[0].(*ast.AssignStmt)
	if !ok || assign.Tok != token.ASSIGN || len(assign.Lhs) != 1 {
		return false
	}
	greater, lesser := types.ExprString(test.X), types.ExprString(test.Y)
	switch test.Op {
	case token.GTR, token.GEQ:
	case token.LSS, token.LEQ:
		greater, lesser = lesser, greater
	default:
		return false
	}
	switch best, candidate := types.ExprString(assign.Lhs[0]), types.ExprString(assign.Rhs[0]); {
	case candidate == greater && best == lesser:
		l.change(assign.Lhs[0], "max")
	case candidate == lesser && best == greater:
		l.change(assign.Lhs[0], "min")
	default:
		return false
	}
	l.read(assign.Rhs[0])
	return true
}

func (l *mapLoop) assign(s *ast.AssignStmt) {
	target, value := s.Lhs[0], s.Rhs[0]
	isTarget := func(e ast.Expr) bool { return types.ExprString(e) == types.ExprString(target) }
	call, _ := value.(*ast.CallExpr)
	logic, _ := value.(*ast.BinaryExpr)
	switch name := l.callee(value); {
	case len(s.Lhs) > 1 || s.Tok == token.DEFINE:
		for _, e := range s.Lhs {
			l.change(e, "")
		}
		l.read(s.Rhs...)
	case s.Tok == token.ADD_ASSIGN || s.Tok == token.SUB_ASSIGN:
		l.arithmetic(target, updateSum)
		l.read(value)
	case slices.Contains([]token.Token{token.MUL_ASSIGN, token.OR_ASSIGN, token.AND_ASSIGN, token.XOR_ASSIGN}, s.Tok):
		l.arithmetic(target, update(s.Tok.String()))
		l.read(value)
	case s.Tok != token.ASSIGN:
		l.change(target, "")
		l.read(value)
	case name == "append" && isTarget(call.Args[0]), (name == "min" || name == "max") && slices.ContainsFunc(call.Args, isTarget):
		l.change(target, update(name))
		l.read(slices.DeleteFunc(slices.Clone(call.Args), isTarget)...)
	case logic != nil && isTarget(logic.X) && (logic.Op == token.LOR || logic.Op == token.LAND):
		l.change(target, update(logic.Op.String()))
		l.read(logic.Y)
	case logic != nil && isTarget(logic.X) && logic.Op == token.ADD:
		l.arithmetic(target, updateSum)
		l.read(logic.Y)
	case l.constant(value):
		l.change(target, update("="+types.ExprString(value)))
	default:
		l.change(target, "")
		l.read(value)
	}
}

// arithmetic commutes only on integers: floats round, and strings concatenate.
func (l *mapLoop) arithmetic(target ast.Expr, how update) {
	if basic, ok := l.TypesInfo.TypeOf(target).Underlying().(*types.Basic); !ok || basic.Info()&types.IsInteger == 0 {
		how = ""
	}
	l.change(target, how)
}

// change notes an update of target. An empty one is not known to commute.
func (l *mapLoop) change(target ast.Expr, how update) {
	if v := l.rootVariable(target); types.ExprString(target) == "_" || v != nil && l.belongsToEntry(v, target) {
		return
	}
	whole := target
	for e := target; e != nil; e = container(e) {
		if cell, ok := e.(*ast.IndexExpr); ok {
			l.read(cell.Index)
			if whole = cell.X; l.isKey(cell.Index) {
				how = updateOwnCell
			}
		}
	}
	name := types.ExprString(whole)
	switch before, again := l.updates[name]; {
	case how == "":
		l.fail("changes %s in a way that depends on the order", types.ExprString(target))
	case how == updateDelete && name == types.ExprString(l.loop.X):
		l.fail("deletes other entries, which it may or may not have visited")
	case how != updateOwnCell && name == types.ExprString(l.loop.X):
		l.fail("adds or changes other entries, which it may or may not visit")
	case !again:
		l.targets, l.updates[name] = append(l.targets, name), how
	case before != how:
		l.fail("changes %s in two ways", name)
	}
}

// belongsToEntry reports whether target is a variable of one iteration, or a
// part of its entry. Another local pointer could lead to something shared.
func (l *mapLoop) belongsToEntry(v *types.Var, target ast.Expr) bool {
	if !within(v, l.loop) {
		return false
	}
	if !l.indirect(target) {
		return true
	}
	if within(v, l.loop.Body) {
		return false
	}
	if name := v.Name() + "'s entry"; l.updates[name] == "" {
		l.targets, l.updates[name] = append(l.targets, name), updateOwnCell
	}
	return true
}

func (l *mapLoop) isKey(e ast.Expr) bool {
	id, ok := e.(*ast.Ident)
	return ok && l.key != nil && l.TypesInfo.Uses[id] == l.key
}

func (l *mapLoop) checkRead(root ast.Expr) {
	ast.Inspect(root, func(n ast.Node) bool {
		e, ok := n.(ast.Expr)
		if !ok {
			return true
		}
		if cell, ok := e.(*ast.IndexExpr); ok && l.isKey(cell.Index) && l.updates[types.ExprString(cell.X)] == updateOwnCell {
			return false
		}
		if call, ok := e.(*ast.CallExpr); ok && !l.pureCall(call) {
			l.fail("calls %s, whose effects may depend on the order", types.ExprString(call.Fun))
		}
		if name := types.ExprString(e); l.updates[name] != "" {
			l.fail("reads %s while it changes it", name)
		}
		if field, ok := e.(*ast.SelectorExpr); ok {
			l.checkRead(field.X) // a field may have the name of a variable
			return false
		}
		return true
	})
}

// Package vet finds code that would make a simulated run, or a replicated state
// machine, behave differently from one time to the next: the real clock, real
// I/O, goroutines, global randomness, the order of a map, and package-level
// state. Check finds the simulated packages of a module and checks them, and
// Analyzer plugs the same rules into any go/analysis driver.
//
// Two comments change what is checked, and each needs a reason after it:
//
//	//sim:allow   waives the line that it ends, or the statement or declaration below it
//	//sim:real    above a package clause: the simulator does not run this package
//
// The package imports no other package of this module.
package vet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// Analyzer checks all of a package but its tests and generated files. In one
// marked //sim:real, it checks only the state machines.
var Analyzer = &analysis.Analyzer{
	Name: "determinism",
	Doc:  "report what makes simulated code or a state machine non-deterministic",
	Run:  func(p *analysis.Pass) (any, error) { return run(p, markedReal(p.Files)) },
}

// machineAnalyzer is for packages that also hold code for the real world.
var machineAnalyzer = &analysis.Analyzer{
	Name: "machines",
	Doc:  "report what makes a state machine non-deterministic",
	Run:  func(p *analysis.Pass) (any, error) { return run(p, true) },
}

// A pass is the check of one package.
type pass struct {
	*analysis.Pass
	functions map[*types.Func]*ast.FuncDecl
	purity    map[*types.Func]bool
	waivers   []*waiver
}

func run(ap *analysis.Pass, machinesOnly bool) (any, error) {
	p := &pass{Pass: ap, functions: map[*types.Func]*ast.FuncDecl{}, purity: map[*types.Func]bool{}}
	var files []*ast.File
	for _, file := range p.Files {
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Body != nil {
				p.functions[p.TypesInfo.Defs[f.Name].(*types.Func)] = f
			}
		}
		if !ast.IsGenerated(file) && !strings.HasSuffix(p.Fset.File(file.Pos()).Name(), "_test.go") {
			files = append(files, file)
			p.readWaivers(file)
		}
	}
	machines := p.machineCode()
	for file := range inspector.New(files).Root().Children() {
		for decl := range file.Children() {
			if !machinesOnly || machines[decl.Node()] {
				p.check(decl)
			}
		}
	}
	for _, w := range p.waivers {
		if !w.used && !machinesOnly {
			p.Reportf(w.at, "this %s waives nothing; remove it", allowDirective)
		}
	}
	return nil, nil
}

func (p *pass) check(decl inspector.Cursor) {
	for c := range decl.Preorder() {
		switch n := c.Node().(type) {
		case *ast.GoStmt:
			p.report(n, "a goroutine runs whenever Go's scheduler likes; do the work in a callback, or with Env.Offload if it is heavy")
		case *ast.SelectStmt:
			p.report(n, "select picks at random among the cases that are ready; use callbacks and Env.NewTimer")
		case *ast.SendStmt:
			p.checkChannel(c)
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				p.checkChannel(c)
			}
		case *ast.RangeStmt:
			p.checkRange(c, n)
		case *ast.Ident:
			p.checkUse(n)
		case *ast.CallExpr:
			p.checkCall(n)
			p.checkMapIterator(c, n)
		}
		p.checkPackageState(c)
	}
}

func (p *pass) checkChannel(c inspector.Cursor) {
	for range c.Enclosing((*ast.SelectStmt)(nil)) {
		return // the select has been reported
	}
	p.report(c.Node(), "a channel blocks the event loop until another goroutine acts; use a callback, or a slice as a queue")
}

func (p *pass) report(n ast.Node, format string, args ...any) {
	for _, w := range p.waivers {
		if w.from <= n.Pos() && n.Pos() < w.to {
			w.used = true
			return
		}
	}
	p.Report(analysis.Diagnostic{Pos: n.Pos(), Message: fmt.Sprintf(format, args...)})
}

// machineCode returns the methods of every type that has a method taking a
// machine.Context, and the functions of this package that those refer to.
func (p *pass) machineCode() map[ast.Node]bool {
	reached := map[ast.Node]bool{}
	var reach func(f *types.Func)
	reach = func(f *types.Func) {
		decl := p.functions[f.Origin()]
		if decl == nil || reached[decl] {
			return
		}
		reached[decl] = true
		for n := range ast.Preorder(decl) {
			if id, ok := n.(*ast.Ident); ok {
				if callee, ok := p.TypesInfo.Uses[id].(*types.Func); ok {
					reach(callee)
				}
			}
		}
	}
	for f := range p.functions {
		for param := range f.Signature().Params().Variables() {
			if typeName(param.Type()) != machinePath+".Context" {
				continue
			}
			reach(f)
			if receiver := f.Signature().Recv(); receiver != nil {
				for method := range namedType(receiver.Type()).Methods() {
					reach(method)
				}
			}
		}
	}
	return reached
}

// namedType looks through a pointer. It returns nil for a type with no name.
func namedType(t types.Type) *types.Named {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

func typeName(t types.Type) string {
	if named := namedType(t); named != nil && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
	return ""
}

// callee names what e calls, as "len", "slices.Sort" or "time.Time.Local". It
// is empty if e is no call of a named function.
func (p *pass) callee(e ast.Node) string {
	call, ok := e.(*ast.CallExpr)
	if !ok {
		return ""
	}
	switch f := typeutil.Callee(p.TypesInfo, call).(type) {
	case *types.Builtin:
		return f.Name()
	case *types.Func:
		if receiver := f.Signature().Recv(); receiver != nil {
			return typeName(receiver.Type()) + "." + f.Name()
		}
		return f.Pkg().Path() + "." + f.Name()
	}
	return ""
}

package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"

	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// checkPackageState reports changes to package-level variables after start-up.
// Those that are only read, such as errors and tables, are fine.
func (p *pass) checkPackageState(c inspector.Cursor) {
	for _, target := range p.changedBy(c.Node(), 0) {
		v := p.rootVariable(target)
		if v == nil || v.Pkg() == nil || v.Parent() != v.Pkg().Scope() || duringInit(c) {
			continue
		}
		p.report(target, "the package-level variable %s can change here, and is shared by every process and run in the simulator; make it a field", v.Name())
	}
}

func duringInit(c inspector.Cursor) bool {
	for enclosing := range c.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		if f, ok := enclosing.Node().(*ast.FuncDecl); ok {
			return f.Name.Name == "init" && f.Recv == nil
		}
		if call, ok := enclosing.Parent().Node().(*ast.CallExpr); !ok || call.Fun != enclosing.Node() {
			return false
		}
	}
	return true
}

var (
	changesArgument = regexp.MustCompile(`^(delete|clear|copy|maps\.(Copy|Insert|DeleteFunc)|slices\.(Sort|SortFunc|SortStableFunc|Reverse)|sort\.(Sort|Stable|Slice|SliceStable|Strings|Ints|Float64s))$`)
	changesReceiver = regexp.MustCompile(`^(math/rand(/v2)?\.|(bytes\.Buffer|strings\.Builder|io\.Writer|hash\.Hash)\.(Write|Reset)|container/list\.List\.(Push|Insert|Remove|Move)|github\.com/google/btree\..*\.(Replace|Delete|Clear))`)
)

// changedBy returns the expressions whose variables n itself may change.
func (p *pass) changedBy(n ast.Node, depth int) []ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.UnaryExpr:
		if n.Op == token.AND {
			return []ast.Expr{n.X}
		}
	case *ast.CallExpr:
		name := p.callee(n)
		if changesArgument.MatchString(name) {
			return n.Args[:1]
		}
		if method, ok := n.Fun.(*ast.SelectorExpr); ok && (changesReceiver.MatchString(name) || p.changesOwnReceiver(n, depth)) {
			return []ast.Expr{method.X}
		}
	}
	return nil
}

// changesOwnReceiver looks into the methods of this package, a few calls deep.
func (p *pass) changesOwnReceiver(call *ast.CallExpr, depth int) bool {
	f := typeutil.StaticCallee(p.TypesInfo, call)
	if f == nil || depth > 2 || p.functions[f.Origin()] == nil {
		return false
	}
	receiver := f.Origin().Signature().Recv()
	if receiver == nil {
		return false
	}
	for n := range ast.Preorder(p.functions[f.Origin()].Body) {
		for _, target := range p.changedBy(n, depth+1) {
			if _, passedOn := n.(*ast.CallExpr); p.rootVariable(target) == receiver && (passedOn || p.indirect(target)) {
				return true
			}
		}
	}
	return false
}

// rootVariable returns the x of an expression such as x.field[i].
func (p *pass) rootVariable(e ast.Expr) *types.Var {
	if selector, ok := e.(*ast.SelectorExpr); ok && p.TypesInfo.Selections[selector] == nil {
		e = selector.Sel // another package's name
	}
	if id, ok := e.(*ast.Ident); ok {
		v, _ := p.TypesInfo.ObjectOf(id).(*types.Var)
		return v
	}
	if outer := container(e); outer != nil {
		return p.rootVariable(outer)
	}
	return nil
}

// container returns what e is a part of, or nil.
func container(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.SelectorExpr:
		return e.X
	case *ast.IndexExpr:
		return e.X
	case *ast.SliceExpr:
		return e.X
	case *ast.StarExpr:
		return e.X
	case *ast.ParenExpr:
		return e.X
	}
	return nil
}

// indirect reports whether e lies behind a pointer, a map or a slice, so that
// changing it changes more than its root variable.
func (p *pass) indirect(e ast.Expr) bool {
	for e = container(e); e != nil; e = container(e) {
		if t := p.TypesInfo.TypeOf(e); t != nil {
			switch t.Underlying().(type) {
			case *types.Pointer, *types.Map, *types.Slice:
				return true
			}
		}
	}
	return false
}

var pureFunction = regexp.MustCompile(`^(len|cap|min|max|make|new|append|` +
	`(strings|bytes|strconv|math|math/bits|cmp|unicode|unicode/utf8|path|errors)\.\w+|time\.(Time|Duration)\.\w+|fmt\.(Sprint.*|Errorf)|` +
	`(slices|maps)\.(Clone|Contains|Equal|Index|Compare|Concat|Max|Min|Sorted|BinarySearch|Keys|Values))$`)

// pureCall reports whether a call is known to change nothing.
func (p *pass) pureCall(call *ast.CallExpr) bool {
	if p.TypesInfo.Types[call.Fun].IsType() || pureFunction.MatchString(p.callee(call)) {
		return true
	}
	f := typeutil.StaticCallee(p.TypesInfo, call)
	if f == nil || p.functions[f.Origin()] == nil {
		return false
	}
	f = f.Origin()
	if pure, known := p.purity[f]; known {
		return pure
	}
	p.purity[f] = false // recursion counts as impure
	decl := p.functions[f]
	for n := range ast.Preorder(decl.Body) {
		if inner, ok := n.(*ast.CallExpr); ok && !p.pureCall(inner) {
			return false
		}
		if _, address := n.(*ast.UnaryExpr); address {
			continue
		}
		for _, target := range p.changedBy(n, 0) {
			if v := p.rootVariable(target); p.indirect(target) || v != nil && !within(v, decl) {
				return false
			}
		}
	}
	p.purity[f] = true
	return true
}

func within(v *types.Var, n ast.Node) bool { return n.Pos() <= v.Pos() && v.Pos() < n.End() }

package contract

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// slots are the parameters or results that a label's values fill.
type slots struct {
	what     string
	vars     []*types.Var
	variadic bool
	omitted  func(*types.Var) bool // those that the runner deals with
}

func slotsOf(what string, s *types.Signature) slots {
	return slots{what: what, vars: slices.Collect(s.Params().Variables()), variadic: s.Variadic()}
}

func parseValues(text string) ([]ast.Expr, error) {
	if list, err := parser.ParseExpr("f(" + text + ")"); err == nil {
		if list, ok := list.(*ast.CallExpr); ok && isIdent(list.Fun, "f") && !list.Ellipsis.IsValid() {
			return list.Args, nil
		}
	}
	return nil, driftf("cannot read %.80q as Go values; put text in double quotes, and write _ for any value", text)
}

func isIdent(e ast.Expr, name string) bool {
	ident, ok := e.(*ast.Ident)
	return ok && ident.Name == name
}

// values returns the code of a value for each slot. Sent is false for those that are expected.
func (b *binding) values(text string, s slots, sent bool) (codes []string, err error) {
	all, anything := s.vars, ast.NewIdent("_")
	if s.omitted != nil {
		s.vars = slices.DeleteFunc(slices.Clone(all), s.omitted)
	}
	fixed := len(s.vars)
	if s.variadic {
		fixed--
	}
	failable := s.omitted == nil && fixed > 0 && isError(s.vars[fixed-1].Type())
	var exprs []ast.Expr
	switch text = strings.TrimSpace(text); {
	case text == "..." || text == "" && s.omitted == nil:
		exprs = slices.Repeat([]ast.Expr{anything}, fixed)
	case strings.EqualFold(text, "ok") && s.omitted == nil && b.pkg.values.Scope().Lookup(text) == nil:
		if exprs = slices.Repeat([]ast.Expr{anything}, fixed); failable {
			exprs[fixed-1] = ast.NewIdent("nil")
		}
	default:
		if exprs, err = parseValues(text); err != nil {
			return nil, err
		}
	}
	switch {
	case s.omitted != nil:
		exprs = s.dropOmitted(all, exprs)
	case failable && len(exprs) == 1 && b.isErrorValue(exprs[0]):
		exprs = append(slices.Repeat([]ast.Expr{anything}, fixed-1), exprs[0])
	case failable && len(exprs) == fixed-1:
		exprs = append(exprs, ast.NewIdent("nil"))
	}
	if len(exprs) < fixed || len(exprs) > fixed && !s.variadic {
		return nil, driftf("%s takes %s, and the diagram gives %d", s.what, b.signature(s.vars), len(exprs))
	}
	for i, e := range exprs {
		slot := s.vars[min(i, len(s.vars)-1)]
		t := slot.Type()
		if i >= fixed {
			t = t.(*types.Slice).Elem()
		}
		code, err := b.value(e, slot.Name(), t, sent)
		if err != nil {
			return nil, fmt.Errorf("value %d of %s: %w", i+1, s.what, err)
		}
		codes = append(codes, code)
	}
	return codes, nil
}

// dropOmitted takes out the names of callbacks and contexts, where a call writes them out.
func (s slots) dropOmitted(all []*types.Var, exprs []ast.Expr) []ast.Expr {
	at := 0
	for _, v := range all {
		if !s.omitted(v) {
			at++
		} else if at < len(exprs) {
			if name, ok := exprs[at].(*ast.Ident); ok && (name.Name == v.Name() || !s.variadic && len(exprs) > len(s.vars)) {
				exprs = slices.Delete(exprs, at, at+1)
			}
		}
	}
	return exprs
}

func (b *binding) signature(vars []*types.Var) string {
	return types.TypeString(types.NewTuple(vars...), (*types.Package).Name)
}

func (b *binding) value(e ast.Expr, slot string, t types.Type, sent bool) (string, error) {
	scope, text := b.pkg.values.Scope(), types.Typ[types.String]
	if isIdent(e, "_") || isIdent(e, slot) && b.pkg.Scope().Lookup(slot) == nil {
		return b.imports.kit() + ".Any()", nil
	}
	for _, check := range []string{"Prefix", "Suffix", "Contains", "Regexp", "JSON"} {
		if call, ok := e.(*ast.CallExpr); ok && isIdent(call.Fun, check) && len(call.Args) == 1 && scope.Lookup(check) == nil {
			if sent {
				return "", errors.New(check + " checks what the component sends, and the test must send this value")
			}
			code, err := b.expression(call.Args[0], text)
			return fmt.Sprintf("%s.%s(%s)", b.imports.kit(), check, code), err
		}
	}
	if literal, ok := e.(*ast.BasicLit); ok && literal.Kind == token.STRING && (isError(t) || types.Identical(t.Underlying(), types.NewSlice(types.Typ[types.Byte]))) {
		t = text // the runner converts it
	}
	return b.expression(e, t)
}

// assignable returns the code of one value of a type.
func (b *binding) assignable(text string, t types.Type) (string, error) {
	exprs, err := parseValues(text)
	if err != nil {
		return "", err
	}
	if len(exprs) != 1 {
		return "", driftf("%q is not one value", text)
	}
	return b.expression(exprs[0], t)
}

func (b *binding) check(e ast.Expr) (*types.Info, error) {
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	return info, types.CheckExpr(token.NewFileSet(), b.pkg.values, token.NoPos, e, info)
}

func (b *binding) isErrorValue(e ast.Expr) bool {
	info, err := b.check(e)
	return err == nil && !info.Types[e].IsNil() && types.AssignableTo(info.TypeOf(e), types.Universe.Lookup("error").Type())
}

// expression checks that e can be a t, and returns it as the generated package must write it.
func (b *binding) expression(e ast.Expr, t types.Type) (string, error) {
	// As the argument of a function, a constant is checked for its range too.
	const taker = "_takes"
	scope := b.pkg.values.Scope()
	name := fmt.Sprint(taker, scope.Len())
	scope.Insert(types.NewVar(0, b.pkg.values, name, types.NewSignatureType(nil, nil, nil, types.NewTuple(types.NewParam(0, nil, "", t)), nil, false)))
	info, err := b.check(&ast.CallExpr{Fun: ast.NewIdent(name), Args: []ast.Expr{e}})
	if fault, ok := errors.AsType[types.Error](err); ok {
		message := strings.Replace(fault.Msg, " in argument to "+name, "", 1)
		if unknown, ok := strings.CutPrefix(message, "undefined: "); ok && !strings.Contains(unknown, ".") {
			message += nearest(unknown, slices.DeleteFunc(scope.Names(), func(name string) bool { return !token.IsExported(name) }))
		}
		return "", driftf("%s", message)
	}
	ast.Inspect(e, func(n ast.Node) bool {
		ident, _ := n.(*ast.Ident)
		if selector, ok := n.(*ast.SelectorExpr); ok {
			delete(info.Uses, selector.Sel)
		} else if imported, ok := info.Uses[ident].(*types.PkgName); ok {
			ident.Name = b.imports.of(imported.Imported())
		} else if object := info.Uses[ident]; object != nil && object.Parent() == b.pkg.Scope() {
			ident.Name = b.imports.of(b.pkg.Package) + "." + ident.Name
		}
		return true
	})
	var code strings.Builder
	if err := format.Node(&code, token.NewFileSet(), e); err != nil {
		return "", err
	}
	if value := info.Types[e].Value; value != nil && value.Kind() == constant.Int {
		if _, fits := constant.Int64Val(value); !fits {
			return b.imports.typeName(t) + "(" + code.String() + ")", nil
		}
	}
	return code.String(), nil
}

package contract

import (
	"cmp"
	"context"
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/sequencer/sequencer/sim/internal/puml"
)

const (
	envPath = "github.com/sequencer/sequencer/core/env"
	kitPath = "github.com/sequencer/sequencer/sim/kit"
)

// A goPackage is the package that has the components.
type goPackage struct {
	*types.Package
	dir string
	env *types.Interface // nil if the module does not have core/env yet
	// values is the scope of a diagram's Go expressions.
	values *types.Package
}

func load(ctx context.Context, dir string) (*goPackage, error) {
	always := []string{"errors", "time", envPath}
	config := &packages.Config{Context: ctx, Dir: dir, Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes}
	loaded, err := packages.Load(config, append(always, ".")...)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(loaded, func(p *packages.Package) bool { return !slices.Contains(always, p.PkgPath) })
	switch {
	case i < 0:
		return nil, fmt.Errorf("%s is not a package of a Go module", dir)
	case len(loaded[i].Errors) > 0:
		return nil, fmt.Errorf("cannot load the package in %s: %w", dir, loaded[i].Errors[0])
	case loaded[i].Name == "main":
		return nil, fmt.Errorf("%s is a main package, which tests elsewhere cannot import", dir)
	}
	p := &goPackage{Package: loaded[i].Types, dir: dir, values: types.NewPackage("diagram", "diagram")}
	scope, imports := p.values.Scope(), p.Imports()
	for _, name := range p.Scope().Names() {
		if object := p.Scope().Lookup(name); object.Exported() {
			scope.Insert(object)
		}
	}
	for _, other := range loaded {
		if other.Types == nil || other.Types.Name() == "" {
			continue
		}
		imports = append(slices.Clip(imports), other.Types)
		if e := other.Types.Scope().Lookup("Env"); other.PkgPath == envPath && e != nil {
			p.env, _ = e.Type().Underlying().(*types.Interface)
		}
	}
	for _, imported := range imports {
		scope.Insert(types.NewPkgName(0, p.values, imported.Name(), imported))
	}
	return p, nil
}

// A component is a type, and the function that makes it.
type component struct {
	name        string
	value       types.Type
	constructor *types.Func
	params      []*input
	mocks       []*input
	settings    []*input
}

// An input is a parameter of a constructor, or a field of one.
type input struct {
	name      string // of the fixture's field
	typ       types.Type
	path      string   // where the fixture holds it
	given     string   // or the expression that gives it, from the env
	mocked    bool     // then path is where its mock must go
	fields    []*input // of a struct
	ofPointer bool     // the constructor takes the struct's address
}

func (in *input) Name() string { return in.name }

// constructors returns the functions that make a type, the best named first.
func (p *goPackage) constructors(typeName string) (found []*types.Func) {
	for _, name := range p.Scope().Names() {
		f, ok := p.Scope().Lookup(name).(*types.Func)
		if !ok || !f.Exported() || f.Signature().TypeParams().Len() > 0 {
			continue
		}
		results := f.Signature().Results()
		if n := results.Len(); n == 1 || n == 2 && isError(results.At(1).Type()) {
			if named, ok := deref(results.At(0).Type()).(*types.Named); ok && named.Obj() == p.Scope().Lookup(typeName) {
				found = append(found, f)
			}
		}
	}
	preferred := []string{"Start", "New", "New" + typeName}
	slices.SortStableFunc(found, func(a, b *types.Func) int {
		return slices.Index(preferred, b.Name()) - slices.Index(preferred, a.Name())
	})
	return found
}

func (p *goPackage) componentNames() []string {
	return slices.DeleteFunc(p.values.Scope().Names(), func(name string) bool {
		_, isType := p.Scope().Lookup(name).(*types.TypeName)
		return !isType || len(p.constructors(name)) == 0
	})
}

func matchParty(party puml.Party, real []string) int {
	if i := match(party.Label[strings.LastIndexAny(party.Label, ".:")+1:], real); i >= 0 {
		return i
	}
	return match(party.ID, real)
}

func (p *goPackage) component(party puml.Party) (*component, error) {
	names := p.componentNames()
	i := matchParty(party, names)
	if i < 0 {
		return nil, driftf("the trigger goes to %s, and package %s has no such type with an exported constructor%s", party.Label, p.Name(), nearest(party.Label, names))
	}
	c := &component{name: names[i], constructor: p.constructors(names[i])[0]}
	signature := c.constructor.Signature()
	c.value = signature.Results().At(0).Type()
	params, taken := slices.Collect(signature.Params().Variables()), []string{"Start", c.name}
	if signature.Variadic() {
		params = params[:len(params)-1]
	}
	for _, v := range params {
		in := p.input(v)
		in.name = unique(in.name, taken)
		in.path, taken = "f."+in.name, append(taken, in.name)
		c.params = append(c.params, in)
		c.keep(in)
		fields := configFields(in.typ)
		if fields != nil {
			_, in.ofPointer = in.typ.(*types.Pointer)
			in.typ = deref(in.typ)
		}
		for _, v := range fields {
			field := p.input(v)
			if field.path = in.path + "." + v.Name(); field.mocked {
				field.name = unique(field.name, taken)
				taken = append(taken, field.name)
			}
			in.fields = append(in.fields, field)
			c.keep(field)
		}
	}
	return c, nil
}

func (c *component) keep(in *input) {
	if in.mocked {
		c.mocks = append(c.mocks, in)
	} else if in.given == "" {
		c.settings = append(c.settings, in)
	}
}

func (p *goPackage) input(v *types.Var) *input {
	in := &input{name: exported(v.Name()), typ: v.Type()}
	if named, ok := deref(v.Type()).(*types.Named); ok && len(in.name) <= 1 {
		in.name = exported(named.Obj().Name())
	}
	in.name = cmp.Or(in.name, "Value")
	in.given = map[string]string{
		"context.Context": "f.t.Context()", "*log/slog.Logger": "e.Log()", "*math/rand/v2.Rand": "e.Rand()", envPath + ".Disk": "e.Disk()",
	}[v.Type().String()]
	if methods, ok := v.Type().Underlying().(*types.Interface); ok && in.given == "" && methods.NumMethods() > 0 {
		if p.env != nil && types.Implements(p.env, methods) {
			in.given = "e"
		} else {
			in.mocked = len(methodsOf(in.typ)) == methods.NumMethods()
		}
	}
	return in
}

// configFields returns the exported fields of a struct, or of a pointer to one that has no others.
func configFields(t types.Type) (fields []*types.Var) {
	fields = exportedFields(t)
	if _, isPointer := t.(*types.Pointer); isPointer && fields != nil && len(fields) < deref(t).Underlying().(*types.Struct).NumFields() {
		return nil
	}
	return fields
}

func exportedFields(t types.Type) (fields []*types.Var) {
	if s, ok := deref(t).Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			if field.Exported() {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// dependency returns the mock that a party stands for, by its own name or its type's.
func (c *component) dependency(party puml.Party) *input {
	typeNames := make([]string, len(c.mocks))
	for i, in := range c.mocks {
		if named, ok := in.typ.(interface{ Obj() *types.TypeName }); ok {
			typeNames[i] = named.Obj().Name()
		}
	}
	for _, names := range [][]string{namesOf(c.mocks), typeNames} {
		if i := matchParty(party, names); i >= 0 {
			return c.mocks[i]
		}
	}
	return nil
}

func methodsOf(t types.Type) (methods []*types.Func) {
	for selection := range types.NewMethodSet(t).Methods() {
		if method := selection.Obj().(*types.Func); method.Exported() {
			methods = append(methods, method)
		}
	}
	return methods
}

func deref(t types.Type) types.Type {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	return types.Unalias(t)
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

func isCallback(v *types.Var) bool {
	_, is := v.Type().Underlying().(*types.Signature)
	return is
}

package contract

import (
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"
)

// seeds is how many a generated test runs on.
const seeds = 20

// imports has the name of each package that a file uses, by its path.
type imports struct{ names map[string]string }

func newImports() *imports { return &imports{map[string]string{}} }

func (im *imports) use(path, name string) string {
	if im.names[path] == "" {
		locals := []string{"c", "e", "f", "m", "r", "t", "err", "args", "results"}
		im.names[path] = unique(name, slices.AppendSeq(locals, maps.Values(im.names)))
	}
	return im.names[path]
}

func (im *imports) of(p *types.Package) string   { return im.use(p.Path(), p.Name()) }
func (im *imports) kit() string                  { return im.use(kitPath, "kit") }
func (im *imports) gomock() string               { return im.use("go.uber.org/mock/gomock", "gomock") }
func (im *imports) typeName(t types.Type) string { return types.TypeString(t, im.of) }

// source is the body of a Go file in the making.
type source struct {
	*imports
	body strings.Builder
}

func (s *source) line(format string, args ...any) { fmt.Fprintf(&s.body, format+"\n", args...) }

func (s *source) file(header, pkg string) ([]byte, error) {
	var standard, others string
	for _, importPath := range slices.Sorted(maps.Keys(s.names)) {
		line := fmt.Sprintf("%q\n", importPath)
		if name := s.names[importPath]; name != path.Base(importPath) {
			line = name + " " + line
		}
		if host, _, _ := strings.Cut(importPath, "/"); strings.Contains(host, ".") {
			others += line
		} else {
			standard += line
		}
	}
	return format.Source(fmt.Appendf(nil, "%s\n\npackage %s\n\nimport (\n%s\n%s)\n\n%s", header, pkg, standard, others, &s.body))
}

func (b *binding) test(name string) *source {
	s := &source{imports: b.imports}
	if title := b.diagram.Title; title != "" {
		s.line("// %s checks the diagram %q.", name, title)
	}
	s.line("func %s(t *%s.T) {", name, s.use("testing", "testing"))
	s.line("%[1]s.Explore(t, %d, func(t *%[1]s.Runner) {", s.kit(), seeds)
	s.line("f := New%sFixture(t)", b.component.name)
	for _, setting := range b.settings {
		s.line("%s", setting)
	}
	if rest := b.diagram.Rest; rest > 0 {
		s.line("t.Settle = %s", b.duration(rest))
	}
	s.line("t.Expect(\n%s,\n)\nf.Start()\nt.Verify()\n})\n}", strings.Join(b.steps, ",\n"))
	return s
}

func (c *component) fixture() *source {
	s := &source{imports: newImports()}
	fixture := c.name + "Fixture"
	s.line("// %s has the mocks and settings that a %s is made with.", fixture, c.name)
	s.line("type %s struct {", fixture)
	for _, in := range c.mocks {
		s.line("%s *%s", in.name, c.mockName(in))
	}
	for _, in := range c.params {
		if !in.mocked && in.given == "" {
			s.line("%s %s", in.name, s.typeName(in.typ))
		}
	}
	s.line("\nt *%s.Runner\n}\n", s.kit())

	s.line("// New%s makes the mocks. Set expectations and settings, and then call Start.", fixture)
	s.line("func New%[1]s(t *%[2]s.Runner) *%[1]s {\nf := &%[1]s{t: t}", fixture, s.kit())
	for _, in := range c.mocks {
		s.line("f.%[1]s = %[2]s.Mock(t, %[1]q, New%[3]s)", in.name, s.kit(), c.mockName(in))
		if in.path != "f."+in.name {
			s.line("%s = f.%s", in.path, in.name)
		}
	}
	s.line("return f\n}\n")
	c.writeStart(s)
	for _, in := range c.mocks {
		writeMock(s, c.mockName(in), in)
	}
	return s
}

func (c *component) mockName(in *input) string { return c.name + in.name + "Mock" }

func (c *component) writeStart(s *source) {
	value := s.typeName(c.value)
	s.line("// Start creates the component under the name %q.", c.name)
	s.line("func (f *%sFixture) Start() *%s.Component[%s] {", c.name, s.kit(), value)
	s.line("return %s.Start(f.t, %q, func(e %s.Env) %s {", s.kit(), c.name, s.use(envPath, "env"), value)
	var args []string
	for _, in := range c.params {
		for _, field := range in.fields {
			if field.given != "" {
				s.line("%s = %s", field.path, field.given)
			}
		}
		switch {
		case in.given != "":
			args = append(args, in.given)
		case in.ofPointer:
			args = append(args, "&"+in.path)
		default:
			args = append(args, in.path)
		}
	}
	create := fmt.Sprintf("%s.%s(%s)", s.of(c.constructor.Pkg()), c.constructor.Name(), strings.Join(args, ", "))
	if c.constructor.Signature().Results().Len() == 2 {
		s.line("c, err := %s\nif err != nil {\nf.t.Fatal(err)\n}", create)
		create = "c"
	}
	s.line("return %s\n})\n}\n", create)
}

// writeMock writes a mock that works as one of mockgen's does, so that users need not install that.
func writeMock(s *source, mock string, in *input) {
	s.line("// %s is a mock of %s.", mock, types.TypeString(in.typ, (*types.Package).Name))
	s.line("type %s struct{ controller *%s.Controller }\n", mock, s.gomock())
	s.line("// %[1]sRecorder takes the calls that a %[1]s is to expect.\ntype %[1]sRecorder struct{ mock *%[1]s }\n", mock)
	s.line("// New%[1]s returns a mock that expects nothing.\nfunc New%[1]s(c *%[2]s.Controller) *%[1]s { return &%[1]s{c} }\n", mock, s.gomock())
	s.line("// EXPECT returns the mock's recorder.\nfunc (m *%[1]s) EXPECT() %[1]sRecorder { return %[1]sRecorder{m} }\n", mock)
	for _, method := range methodsOf(in.typ) {
		writeMethod(s, mock, method.Name(), method.Signature())
	}
}

func writeMethod(s *source, mock, name string, signature *types.Signature) {
	var args, params, matchers, results []string
	rest := ""
	for i, v := range slices.Collect(signature.Params().Variables()) {
		arg := fmt.Sprint("arg", i)
		if signature.Variadic() && i == signature.Params().Len()-1 {
			rest, params = arg, append(params, arg+" ..."+s.typeName(v.Type().(*types.Slice).Elem()))
			matchers = append(matchers, arg+" ...any")
		} else {
			args, params, matchers = append(args, arg), append(params, arg+" "+s.typeName(v.Type())), append(matchers, arg+" any")
		}
	}
	for i, v := range slices.Collect(signature.Results().Variables()) {
		results = append(results, fmt.Sprintf("r%d %s", i, s.typeName(v.Type())))
	}
	list := "args := []any{" + strings.Join(args, ", ") + "}"
	if rest != "" {
		list += "\nfor _, arg := range " + rest + " {\nargs = append(args, arg)\n}"
	}

	s.line("func (m *%s) %s(%s) (%s) {\nm.controller.T.Helper()\n%s", mock, name, strings.Join(params, ", "), strings.Join(results, ", "), list)
	if len(results) == 0 {
		s.line("m.controller.Call(m, %q, args...)", name)
	} else {
		s.line("results := m.controller.Call(m, %q, args...)", name)
		for i := range results {
			s.line("r%[1]d, _ = results[%[1]d].(%s)", i, s.typeName(signature.Results().At(i).Type()))
		}
		s.line("return")
	}
	s.line("}\n\nfunc (r %sRecorder) %s(%s) *%s.Call {\nr.mock.controller.T.Helper()\n%s", mock, name, strings.Join(matchers, ", "), s.gomock(), list)
	s.line("return r.mock.controller.RecordCallWithMethodType(r.mock, %[1]q, %[2]s.TypeOf(r.mock.%[1]s), args...)\n}\n", name, s.use("reflect", "reflect"))
}

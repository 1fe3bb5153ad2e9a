package contract

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/sim/internal/puml"
)

const example = "../../../examples/shop"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func changes(t *testing.T, o Options) []Change {
	t.Helper()
	r := must(Check(t.Context(), o))
	if len(r.Problems) > 0 {
		t.Fatal(r.Problems)
	}
	return must(r.Changes())
}

func TestTheExampleIsUpToDate(t *testing.T) {
	for _, c := range changes(t, Options{Paths: []string{example}}) {
		t.Errorf("go generate would change %s", c.File)
	}
}

func TestProblemsNameTheLineAndTheNearestName(t *testing.T) {
	shop, heater := must(load(t.Context(), example)), must(load(t.Context(), "testdata/heater"))
	const order = "C -> Shop : Order(1)\n"
	for _, c := range []struct {
		pkg        *goPackage
		text, want string
		drift      bool
	}{
		{shop, "C -> Shopp : Order(1)", "the nearest is Shop", true},
		{shop, "C -> Shop : Ordr(1)", "Shop has no method Ordr; the nearest is Order", true},
		{shop, "C -> Shop : place an order", "the nearest is Order", true},
		{shop, "C -> Shop : Prise = 1", "the nearest is SetPrice", true},
		{shop, "C -> Shop : Order(1, 2, 3)", "Order takes (count int), and the diagram gives 3", true},
		{shop, `C -> Shop : Order("1")`, "as int value", true},
		{shop, "C -> Shop : Order(1 << 70)", "overflows", true},
		{shop, "C -> Shop : Order(1), g(2)", "as Go values", true},
		{shop, order + "Shop -> Stok : Reserve(1)", "no dependency of Shop; the nearest is Stock", true},
		{shop, order + "Shop -> Stock : Book(1)", "Stock has no method Book", true},
		{shop, order + "Shop --> C : ErrTimout", "undefined: ErrTimout; the nearest is ErrTimeout", true},
		{shop, order + "Shop -> Sign : Show(_)\nShop -> Bank : Refund(_)\nSign --> Shop", "must follow the call at once", true},
		{shop, order + "C -> Shop : Order(2)", "a second trigger", false},
		{shop, order + "Shop -> Shop : think", "a message to self", false},
		{shop, order + "C -> Bank : Charge(1)", "from C to Bank is not supported", false},
		{shop, order + "Shop -> Bank : Charge(1)\nBank --> Shop : Prefix(\"a\")", "the test must send this value", false},
		{shop, "title Empty", "no trigger", false},
		{heater, "C -> Heater : Service()\nHeater -> Sensor : Calibrate()\nSensor --> Heater\nSensor --> Heater", "several callbacks", false},
	} {
		problems := bind(c.pkg, "x.puml", must(puml.Parse([]byte(c.text), nil))[0]).problems
		if len(problems) != 1 || problems[0].Line != strings.Count(c.text, "\n")+1 || problems[0].Drift != c.drift || !strings.Contains(problems[0].Message, c.want) {
			t.Errorf("%q gives %+v, want %q", c.text, problems, c.want)
		}
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// userModule moves to a module outside the checkout, which has the heater.
func userModule(t *testing.T) {
	const module = "github.com/sequencer/sequencer"
	root, dir := must(filepath.Abs("../../..")), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/heater")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("GOWORK", "off")
	ours := string(must(os.ReadFile(filepath.Join(root, "go.mod"))))
	write(t, "go.mod", strings.Replace(ours, module, "example.com/heater", 1)+"require "+module+" v0.0.0\nreplace "+module+" => \""+filepath.ToSlash(root)+"\"\n")
	write(t, "go.sum", string(must(os.ReadFile(filepath.Join(root, "go.sum")))))
}

func TestInAUsersModule(t *testing.T) {
	userModule(t)
	generate := func(o Options, want string) {
		t.Helper()
		var got []string
		for _, c := range changes(t, o) {
			if err := c.Apply(); err != nil {
				t.Fatal(err)
			}
			got = append(got, map[bool]string{true: "-", false: "+"}[c.Removed]+strings.TrimSuffix(filepath.Base(c.File), testSuffix))
		}
		if strings.Join(got, " ") != want {
			t.Fatalf("the changes are %q, want %q", got, want)
		}
	}
	all := Options{Paths: []string{"."}}
	generate(Options{Paths: all.Paths, FixturesOnly: true}, "+heater_fixture.go")
	generate(all, "+heatercases +heatercasespart2 +heatercasespart3 +heatercasespart4")
	write(t, "wrong.SUML", "precondition\nHeater -> Sensor : WatchTemperature\nend\nSensor -> Heater : Temperature = 30\nHeater -> Valve : SetOpen(true)")
	generate(Options{Paths: []string{"wrong.SUML"}}, "+heaterwrong")

	out, _ := exec.CommandContext(t.Context(), "go", "test", "-v", "./"+DefaultOut).CombinedOutput()
	if text := string(out); strings.Count(text, "--- PASS") != 4 || !strings.Contains(text, "wrong.SUML:5: value 1: got false, want true") {
		t.Errorf("four tests should pass, and one fail at its line:\n%s", text)
	}

	if err := os.Remove("wrong.SUML"); err != nil {
		t.Fatal(err)
	}
	generate(all, "-heaterwrong")
	write(t, filepath.Join(DefaultOut, "heater_fixture.go"), "package diagramtest // written by hand")
	if _, err := must(Check(t.Context(), all)).Changes(); err == nil {
		t.Error("a file that was not generated would be replaced")
	}
}

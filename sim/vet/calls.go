package vet

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// A ban forbids some of the names that a package declares.
type ban struct {
	names, except *regexp.Regexp // matched against "path.Name"
	why           string
}

func banning(names, except, why string) ban {
	return ban{regexp.MustCompile(`^(` + names + `)$`), regexp.MustCompile(`^(` + except + `)$`), why}
}

const (
	useClock  = "use Env.Now or Env.Wall, or the Context's time in a state machine"
	useTimer  = "use Env.NewTimer, or the Context's timers in a state machine"
	useRand   = "use Env.Rand; a state machine must take randomness from its input"
	useZone   = "depends on the machine's time zone; use UTC"
	useSorted = "use slices.Sorted(maps.Keys(m)), or keep the entries in a slice or a B-tree"
)

var bans = []ban{
	banning(`time\.(Now|Since|Until)`, ``, "reads the real clock; "+useClock),
	banning(`time\.(Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)|context\.(With(Timeout|Deadline).*|AfterFunc)`, ``, "waits in real time; "+useTimer),
	banning(`time\.(Local|LoadLocation)`, ``, useZone),
	banning(`math/rand(/v2)?\..*`, `.*\.(New.*|Rand|Source.*|PCG|ChaCha8|Zipf)`, "draws from a global source that the run's seed does not control; "+useRand),
	banning(`crypto/rand\..*|github\.com/google/uuid\.New(|String|Random|UUID|V[67])`, ``, "gives other bytes in every run; "+useRand),
	banning(`hash/maphash\..*`, ``, "hashes differently in every process; use hash/fnv or xxhash"),
	banning(`sync\.Pool|weak\..*|runtime\.(SetFinalizer|AddCleanup)`, ``, "depends on when the garbage collector runs; keep a free list, or release things explicitly"),
	banning(`sync(/atomic)?\..*`, `sync\.Once.*`, "is for sharing between goroutines, and a process has only one; use plain values"),
	banning(`runtime\.(NumCPU|NumGoroutine|GOMAXPROCS|ReadMemStats|Gosched)|os\.(Args|Environ|ExpandEnv|Get.*|Hostname|LookupEnv)`, ``, "differs between machines and processes; pass the value in as configuration"),
	banning(`os\.Exit|log\.Fatal.*`, ``, "would end the whole simulator; use Env.Stop"),
	banning(`os\.Std(in|out|err)`, ``, "is shared by every simulated process; use Env.Log"),
	banning(`(os|os/exec|os/signal|os/user|syscall|io/ioutil|golang\.org/x/sys/.*)\.\w+|path/filepath\.(Abs|EvalSymlinks|Glob|Walk.*)`,
		`os\.(Err.*|Is.*|.*Error|FileMode|FileInfo|DirEntry)|syscall\.Errno|io/ioutil\.(Discard|NopCloser|ReadAll)`, "reaches the real operating system; use Env.Disk for files"),
	banning(`(net|crypto/tls)\.(Dial.*|Listen.*|Lookup.*|.*Resolve.*|Interface.*)|net/http\.(Client|DefaultClient|Get|Head|Post.*|ListenAndServe.*|Serve|ServeTLS|Server)`,
		``, "uses the real network; use Env.Dial and Env.Listen"),
}

func (p *pass) checkUse(id *ast.Ident) {
	object := p.TypesInfo.Uses[id]
	if object == nil || object.Pkg() == nil || object.Pkg() == p.Pkg || object.Parent() != object.Pkg().Scope() {
		return
	}
	if _, fixed := object.(*types.Const); fixed {
		return
	}
	name := object.Pkg().Path() + "." + object.Name()
	for _, b := range bans {
		if b.names.MatchString(name) && !b.except.MatchString(name) {
			p.report(id, "%s.%s %s", object.Pkg().Name(), object.Name(), b.why)
			return
		}
	}
}

var (
	zonedMethod = regexp.MustCompile(`^time\.Time\.(.*Format|String|Marshal.*|Date|Clock|Year.*|Month|Day|Weekday|Hour|Minute|Zone)$`)
	pointerVerb = regexp.MustCompile(`(^|[^%])(%%)*%#?p`)
)

// checkCall finds calls that are harmful only in some uses.
func (p *pass) checkCall(call *ast.CallExpr) {
	switch name := p.callee(call); {
	case name == "time.Time.Local":
		p.report(call, "Time.Local %s", useZone)
	case zonedMethod.MatchString(name):
		if method, ok := call.Fun.(*ast.SelectorExpr); ok && strings.HasPrefix(p.callee(method.X), "time.Unix") {
			p.report(call, "time.Unix gives local time, so this %s", useZone)
		}
	case name == "reflect.Value.MapKeys" || name == "reflect.Value.MapRange":
		p.report(call, "%s visits a map in random order; sort the keys", name)
	case name == "crypto/ed25519.GenerateKey" && p.TypesInfo.Types[call.Args[0]].IsNil():
		p.report(call, "with no source, GenerateKey makes another key in every run; use NewKeyFromSeed")
	case name == "encoding/gob.Encoder.Encode" || name == "google.golang.org/protobuf/proto.Marshal":
		if exportsMap(p.TypesInfo.TypeOf(call.Args[0]), nil) {
			p.report(call, "this encoding writes the entries of a map in random order; encode a sorted slice, or use encoding/json")
		}
	case strings.HasPrefix(name, "fmt.") && strings.HasSuffix(name, "f"):
		for _, arg := range call.Args {
			if v := p.TypesInfo.Types[arg].Value; v != nil && v.Kind() == constant.String && pointerVerb.MatchString(constant.StringVal(v)) {
				p.report(arg, "%%p prints an address, which differs in every run; print an id")
			}
		}
	}
}

func exportsMap(t types.Type, within []types.Type) bool {
	if slices.Contains(within, t) {
		return false
	}
	within = append(within, t)
	switch t := t.Underlying().(type) {
	case *types.Map:
		return true
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() && exportsMap(field.Type(), within) {
				return true
			}
		}
	case interface{ Elem() types.Type }:
		return exportsMap(t.Elem(), within)
	}
	return false
}

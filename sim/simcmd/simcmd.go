// Package simcmd makes a simulator command of any system:
//
//	func main() { simcmd.Main("locksim", lock.System()) }
//
// Of this module it imports core/env, internal/cli and the packages of sim.
//
//sim:real it drives simulations from outside
package simcmd

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/trial"
)

// Main runs the command that New returns, and exits.
func Main(name string, system *trial.System, extra ...*cobra.Command) {
	// A stack overflow cannot be caught, but with this its report names the seed.
	_ = os.Setenv("GODEBUG", strings.TrimSuffix("tracebacklabels=1,"+os.Getenv("GODEBUG"), ",")) // the name is valid
	cli.Main(New(name, system, extra...))
}

// New returns the root command, with any extra subcommands.
func New(name string, system *trial.System, extra ...*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   name,
		Short: fmt.Sprintf("Test %s in a deterministic simulator", system.Name),
		Long: fmt.Sprintf(`Test %s in a deterministic simulator.

A seed expands into a plan of settings, operations and faults, and a plan always
gives the same run. The exit code is 0 for success, 1 for a failure and 2 for
bad usage.`, system.Name),
		Example: examples(name, "explore --runs 10000", "run --seed 42 --trace", "shrink --seed 42 --out small.plan"),
	}
	t := tool{name, system}
	root.AddCommand(t.exploreCommand(), t.runCommand(), t.shrinkCommand(), t.mergeCommand(), t.faultsCommand())
	root.AddCommand(t.reportCommand(), t.checkCommand(), t.vetCommand(), t.diagramCommand())
	root.AddCommand(extra...)
	return root
}

// A tool is what the subcommands have in common.
type tool struct {
	name   string
	system *trial.System
}

func examples(name string, lines ...string) string {
	return "  " + name + " " + strings.Join(lines, "\n  "+name+" ")
}

// Command spells out a command line of this program, as it was started.
func Command(args ...string) string {
	program := []string{os.Args[0]}
	if info, ok := debug.ReadBuildInfo(); ok && strings.Contains(os.Args[0], "go-build") {
		if dir, inModule := strings.CutPrefix(info.Path, info.Main.Path); inModule && info.Main.Path != "" {
			program = []string{"go", "run", "." + dir}
		}
	}
	words := append(program, args...)
	for i, word := range words {
		switch {
		case plainWord.MatchString(word):
		case runtime.GOOS == "windows":
			words[i] = `"` + word + `"`
		default:
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w./,:=@+-]+$`)

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (t tool) faultsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "faults",
		Short:   "List the kinds of fault, for --faults and for plans",
		Example: examples(t.name, "faults"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			type row struct {
				Name   fault.Kind   `json:"name"`
				Family fault.Family `json:"family"`
				Params []string     `json:"params"`
				About  string       `json:"about"`
			}
			var rows []row
			for _, k := range fault.Kinds() {
				rows = append(rows, row{k, k.Family(), k.Params(), k.About()})
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), rows)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "FAULT\tFAMILY\tPARAMETERS\tEFFECT")
			for _, r := range rows {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.Name, r.Family, strings.Join(r.Params, " "), r.About)
			}
			return table.Flush()
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

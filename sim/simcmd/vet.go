package simcmd

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim/vet"
)

func (t tool) vetCommand() *cobra.Command {
	var asJSON, list bool
	cmd := &cobra.Command{
		Use:   "vet [PACKAGE]...",
		Short: "Find what would keep simulated code or a state machine from repeating",
		Long: `Find what would keep simulated code or a state machine from repeating: the real
clock, real I/O, goroutines, global randomness, map order and package-level state.
It needs the go command. The default is ./...

Of the packages that a wildcard matches, it checks those that import core/env,
core/machine or sim, and what they import from the module. In a package that links
realnet or is marked "//sim:real REASON", it checks only the state machines.
"//sim:allow REASON" waives a line, or the statement or function below it.`,
		Example: examples(t.name, "vet", "vet ./ledger", "vet --list"),
		RunE: func(cmd *cobra.Command, patterns []string) error {
			if len(patterns) == 0 {
				patterns = []string{"./..."}
			}
			found, err := vet.Check(cmd.Context(), "", patterns...)
			if err != nil {
				return err
			}
			for i, f := range found.Findings {
				found.Findings[i].File = relative(f.File)
			}
			if asJSON {
				err = writeJSON(cmd.OutOrStdout(), struct {
					OK bool `json:"ok"`
					vet.Report
				}{len(found.Findings) == 0, found})
			} else {
				printFindings(cmd, found, list)
			}
			if err == nil && len(found.Findings) > 0 {
				return cli.ErrReported
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "also list the packages that were checked")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func printFindings(cmd *cobra.Command, found vet.Report, list bool) {
	out := cmd.OutOrStdout()
	if list {
		for _, p := range found.Simulated {
			fmt.Fprintln(out, "simulated", p)
		}
		for _, p := range found.Real {
			fmt.Fprintln(out, "real     ", p)
		}
	}
	for _, f := range found.Findings {
		fmt.Fprintln(out, f)
	}
	fmt.Fprintf(out, "%s in %s", plural(len(found.Findings), "finding"), plural(len(found.Simulated), "simulated package"))
	if len(found.Real) > 0 {
		fmt.Fprintf(out, ", and the state machines of %d more", len(found.Real))
	}
	fmt.Fprintln(out)
}

// relative shortens the path of a file under the working directory.
func relative(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if short, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(short) {
			return short
		}
	}
	return path
}

// Package nodecmd is the seqnode command: nodes, gateways, a development cluster
// and the offline tools. A node binary for any application is
//
//	func main() { nodecmd.Main(ledger.App()) }
//
// The package only turns settings into processes on package realnet. It may
// import anything but the simulator.
package nodecmd

import (
	"runtime"

	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/internal/dircmd"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/internal/cli"
)

// Main runs seqnode on the process's arguments, and exits. With several
// applications, --app chooses one.
func Main(apps ...machine.App) {
	// Batches are garbage at once, so a small heap is collected all the time, and
	// its pages keep going back to the system. The ballast is never touched.
	ballast := make([]byte, 64<<20)
	defer runtime.KeepAlive(ballast)
	cli.Main(Command(apps...))
}

// Command returns seqnode's root command.
func Command(apps ...machine.App) *cobra.Command {
	root := &cobra.Command{
		Use:   "seqnode",
		Short: "Run a sequencer's nodes and gateways",
		Long: `Run a sequencer's nodes and gateways.

Results go to stdout and logs to stderr. The exit code is 0 for success, 1 for a
failure, and 2 for bad usage or settings, which starting again will not cure.`,
		Example: `  seqnode dev
  seqnode run --config node1.toml
  seqnode gateway input --config input.toml`,
	}
	root.AddCommand(devCommand(apps), runCommand(apps), gatewayCommand(apps), certsCommand(), tokenCommand())
	root.AddCommand(dircmd.Replay(apps), dircmd.Dump(), dircmd.Restore(root.Name(), apps))
	return root
}

// appFlag is --app: a choice among the binary's applications.
type appFlag struct {
	apps   []machine.App
	chosen machine.App
}

// addAppFlag makes the flag required only if there is a choice.
func addAppFlag(cmd *cobra.Command, apps []machine.App) *appFlag {
	f := addOptionalAppFlag(cmd, apps)
	if len(apps) == 1 {
		f.chosen = apps[0]
	} else {
		require(cmd, "app")
	}
	return f
}

func addOptionalAppFlag(cmd *cobra.Command, apps []machine.App) *appFlag {
	f := &appFlag{apps: apps}
	cmd.Flags().Var(f, "app", "the application: "+strings.Join(f.names(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("app", cobra.FixedCompletions(f.names(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return f
}

func (f *appFlag) names() (names []string) {
	for _, app := range f.apps {
		names = append(names, app.Name)
	}
	return names
}

func (f *appFlag) Type() string   { return "name" }
func (f *appFlag) String() string { return f.chosen.Name }

func (f *appFlag) Set(name string) error {
	for _, app := range f.apps {
		if strings.EqualFold(app.Name, name) {
			f.chosen = app
			return nil
		}
	}
	return fmt.Errorf("this binary's applications are %s", strings.Join(f.names(), ", "))
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		if err := cmd.MarkFlagRequired(name); err != nil {
			panic(err)
		}
		cmd.Flags().Lookup(name).Usage += " (required)"
	}
}

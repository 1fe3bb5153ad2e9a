// Package cli gives the project's commands their common behaviour: exit codes,
// signals, --version and shell completion. It imports only cobra.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// The exit codes of every command.
const (
	ExitOK     = 0
	ExitFailed = 1 // a failure was found, or an operation failed
	ExitUsage  = 2
)

// ErrReported ends a command with ExitFailed when it has already said why.
var ErrReported = errors.New("failed")

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error that ends a command with ExitUsage.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs root on the process's arguments and exits. SIGINT and SIGTERM cancel
// the command's context, and a later signal ends the process at once.
func Main(root *cobra.Command) {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Not at once: timeout(1) and some supervisors deliver one request to stop twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, restore) })
	os.Exit(Run(ctx, root, os.Args[1:]))
}

// Run runs root on args, prints any error, and returns the exit code. Whatever
// goes wrong before a command's RunE begins is bad usage.
func Run(ctx context.Context, root *cobra.Command, args []string) int {
	root.Version = Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args in place of nil
	root.InitDefaultCompletionCmd(args...)
	began := false
	prepare(root, &began)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return ExitOK
	case errors.Is(err, ErrReported):
		return ExitFailed
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %v\n", root.Name(), err)
	if began && !errors.As(err, new(usageError)) {
		return ExitFailed
	}
	fmt.Fprintf(root.ErrOrStderr(), "Run '%s --help' for usage.\n", cmd.CommandPath())
	return ExitUsage
}

func prepare(cmd *cobra.Command, began *bool) {
	if !cmd.Runnable() {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, demandSubcommand
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*began = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, began)
	}
}

// demandSubcommand replaces cobra's way with a group of commands, which is to
// print the help and succeed even after a typo.
func demandSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return Usagef("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return Usagef("unknown command %q", args[0])
}

// Version describes the build, from what the Go toolchain recorded in it.
func Version() string {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

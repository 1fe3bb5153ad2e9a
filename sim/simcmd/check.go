package simcmd

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim/check"
	"github.com/sequencer/sequencer/sim/report"
)

// A fileChecker reads a history and judges it. Its operations are put into words
// only on demand.
type fileChecker func(io.Reader) (result check.Result, ops int, spans func() []check.Span, err error)

func reading[T any](checker func(check.History[T]) check.Result) fileChecker {
	return func(r io.Reader) (check.Result, int, func() []check.Span, error) {
		h, err := check.ReadHistory[T](r)
		if err != nil {
			return check.Result{}, 0, nil, err
		}
		result := checker(h)
		if result.Verdict == check.Valid && !slices.ContainsFunc(h, func(op check.Op[T]) bool { return op.Outcome == check.OK }) {
			result.Verdict = check.Undecided
			result.Anomalies = []check.Anomaly{{Name: "no-progress", Sentence: "No operation succeeded, so there is nothing to check."}}
		}
		return result, len(h), h.Spans, nil
	}
}

func (t tool) checkCommand() *cobra.Command {
	checkers := map[string]fileChecker{
		"register": reading(check.Register), "bank": reading(check.Bank), "set": reading(check.Set),
		"append": reading(check.Append), "watch": reading(check.Watch), "membership": reading(check.Membership),
	}
	names := slices.Sorted(maps.Keys(checkers))
	var workload, page string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check --workload NAME FILE",
		Short: "Check a history of any system, from a JSON Lines file",
		Long: `Check a history of any system, from a JSON Lines file, or with - from stdin. Each
line is one operation, with its times in nanoseconds:

  {"client":1,"call":100,"return":250,"outcome":"ok","op":{"kind":"write","key":"x","value":3}}

The outcome is ok, failed or unknown. Only the verdict "valid" exits with 0.`,
		Example: examples(t.name, "check --workload register history.jsonl", "check --workload append store/latest/history.jsonl --out page.html"),
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if workload == "" {
				return cli.Usagef("give --workload, one of %s", strings.Join(names, ", "))
			}
			in := cmd.InOrStdin()
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return cli.Usagef("%w", err)
				}
				defer file.Close()
				in = file
			}
			result, ops, spans, err := checkers[workload](in)
			if err != nil {
				return cli.Usagef("%s is not a %s history: %w", args[0], workload, err)
			}
			if err := printVerdict(cmd.OutOrStdout(), result, ops, asJSON); err != nil {
				return err
			}
			if page != "" {
				err = report.WriteFile(page, (&report.Live{Title: workload, Result: result, Ops: spans()}).Write)
			}
			if err == nil && result.Verdict != check.Valid {
				return cli.ErrReported
			}
			return err
		},
	}
	addFlag(cmd, "workload", "name", "the checker: "+strings.Join(names, ", "), func(text string) error {
		if workload = strings.ToLower(text); checkers[workload] == nil {
			return fmt.Errorf("choose from %s", strings.Join(names, ", "))
		}
		return nil
	}, names...)
	cmd.Flags().StringVar(&page, "out", "", "write a page with the latencies and the witness to this `file`")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func printVerdict(w io.Writer, result check.Result, ops int, asJSON bool) error {
	if asJSON {
		return writeJSON(w, struct {
			OK  bool `json:"ok"`
			Ops int  `json:"ops"`
			check.Result
		}{result.Verdict == check.Valid, ops, result})
	}
	for _, anomaly := range result.Anomalies {
		fmt.Fprintf(w, "%v\n\n", anomaly)
	}
	if result.Set != nil {
		fmt.Fprintln(w, "elements:", result.Set)
	}
	_, err := fmt.Fprintf(w, "%s: %s\n", result.Verdict, plural(ops, "operation"))
	return err
}

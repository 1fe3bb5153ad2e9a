package simcmd

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/internal/cli"
	"github.com/sequencer/sequencer/sim/explore"
	"github.com/sequencer/sequencer/sim/report"
	"github.com/sequencer/sequencer/sim/trial"
)

type reportOptions struct {
	plan          *planFlags
	out, listen   string
	serve, asJSON bool
}

type reportResult struct {
	OK        bool   `json:"ok"`
	Invariant string `json:"invariant"`
	Report    string `json:"report"`
}

func (t tool) reportCommand() *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report (--seed N | --plan FILE | DIR)",
		Short: "Write or serve the page that explains a run",
		Long: `Write one HTML file that explains a run: the broken invariant, a timeline that
opens on its causes, each process's state and log, and what clients saw. The exit
code is 0 once the page is written, whether or not the run failed.

DIR is one that explore --out wrote, whose page is written again. With --serve it
is any directory of pages, such as the store of live runs.`,
		Example: examples(t.name, "report --seed 42 --out 42.html", "report --plan small.plan --serve", "report store --serve"),
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return t.report(cmd, &o, args) },
	}
	o.plan = addPlanFlags(cmd, t.system)
	flags := cmd.Flags()
	flags.StringVar(&o.out, "out", "", "write the page to this `file` (default: "+filepath.Join(explore.DefaultDir, "report.html")+", or "+indexFile+" in DIR)")
	flags.BoolVar(&o.serve, "serve", false, "then serve it on loopback, until Ctrl-C")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:0", "the loopback `address` for --serve; port 0 picks a free one")
	addJSONFlag(cmd, &o.asJSON)
	return cmd
}

func (t tool) report(cmd *cobra.Command, o *reportOptions, args []string) (err error) {
	switch flags := cmd.Flags(); {
	case !report.IsLoopback(o.listen):
		return cli.Usagef("--listen takes a loopback address such as 127.0.0.1:8080, not %q", o.listen)
	case len(args) > 0 && (flags.Changed("seed") || flags.Changed("plan")):
		return cli.Usagef("give a directory, or --seed, or --plan, but only one")
	case len(args) > 0 && o.serve:
		root, err := os.OpenRoot(args[0])
		if err != nil {
			return cli.Usagef("%w", err)
		}
		defer root.Close()
		return o.servePages(cmd, "", http.FileServerFS(root.FS()))
	}
	var result reportResult
	var page func(io.Writer) error
	if len(args) > 0 {
		result, page, err = explorationPage(args[0])
	} else {
		result, page, err = t.runPage(cmd, o.plan)
	}
	if err != nil {
		return err
	}
	result.Report = cmp.Or(o.out, result.Report)
	if err := report.WriteFile(result.Report, page); err != nil {
		return err
	}
	if o.asJSON {
		err = writeJSON(cmd.OutOrStdout(), result)
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "report:", result.Report)
	}
	if err != nil || !o.serve {
		return err
	}
	return o.servePages(cmd, filepath.Base(result.Report), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, result.Report)
	}))
}

func (t tool) runPage(cmd *cobra.Command, source *planFlags) (reportResult, func(io.Writer) error, error) {
	result := reportResult{OK: true, Report: filepath.Join(explore.DefaultDir, "report.html")}
	p, err := source.Plan()
	if err != nil {
		return result, nil, err
	}
	x := explore.Explorer{System: t.system}
	run, err := report.Trace(cmd.Context(), x, p)
	if err != nil {
		return result, nil, errInterrupted
	}
	run.Replay = source.Command("run")
	if f := run.Result.Failure; f != nil {
		if f.Invariant == trial.InvariantPlan {
			return result, nil, cli.Usagef("the plan is not valid: %s", f.Message)
		}
		result.OK, result.Invariant = false, f.Invariant
		printFailure(cmd.ErrOrStderr(), f)
		fmt.Fprintln(cmd.ErrOrStderr(), "Looking for the point of no return; Ctrl-C skips that...")
		_ = run.FindNoReturn(cmd.Context(), x) // the page is whole without it
	}
	return result, run.Write, nil
}

func explorationPage(dir string) (reportResult, func(io.Writer) error, error) {
	s, err := loadSummary(filepath.Join(dir, summaryFile))
	if err != nil {
		return reportResult{}, nil, cli.Usagef("%w", err)
	}
	result := reportResult{OK: s.Failed == 0, Report: filepath.Join(dir, indexFile)}
	if len(s.Failures) > 0 {
		result.Invariant = s.Failures[0].Invariant
	}
	return result, report.Exploration(s), nil
}

func (o *reportOptions) servePages(cmd *cobra.Command, path string, pages http.Handler) error {
	l, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Serving http://%s/%s until Ctrl-C\n", l.Addr(), url.PathEscape(path))
	return report.Serve(cmd.Context(), l, pages)
}

package ctlcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/client"
)

func (s *settings) queryCommand() *cobra.Command {
	var raw bool
	cmd := &cobra.Command{
		Use:   "query [BODY]",
		Short: "Ask the state machine, linearizably",
		Long:  "Ask the state machine. The body is what POST /v1/query takes, and may be left out.",
		Example: `  seqctl query
  seqctl query --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: s.withClient(func(ctx context.Context, c *client.Client, out *printer, args []string) error {
			app, err := s.app(ctx, c)
			if err != nil {
				return err
			}
			query, translated := []byte(strings.Join(args, "")), app.Input != nil && !raw
			if translated {
				if query, err = app.Input.DecodeQuery(query); err != nil {
					return err
				}
			}
			answer, err := c.Query(ctx, query)
			if err == nil && translated {
				answer.Body, err = app.Input.EncodeAnswer(answer.Seq, answer.Body)
			}
			if err != nil {
				return err
			}
			return out.body(answer.Seq, answer.Body)
		}),
	}
	cmd.Flags().BoolVar(&raw, "raw", false, "bypass the application's codec")
	return cmd
}

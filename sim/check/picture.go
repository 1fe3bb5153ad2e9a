package check

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/anishathalye/porcupine"
)

// maxPictured is how many parts of a valid history are drawn.
const maxPictured = 8

// picture searches the windows again, keeping what Porcupine needs to draw them.
func picture[S, T any](out io.Writer, windows []window[S, T]) error {
	var searches []*search[S, T]
	var partitions [][]porcupine.Operation
	rows := map[int]int{} // Porcupine has a row for every number up to the highest
	for _, w := range windows {
		s, operations := w.prepare(w.part.model.Budget)
		for i, op := range w.ops {
			client := w.part.history[op].Client
			if _, ok := rows[client]; !ok {
				rows[client] = len(rows)
			}
			operations[i].ClientId = rows[client]
		}
		searches, partitions = append(searches, s), append(partitions, operations)
	}
	// Porcupine's page puts some of these texts into its markup as they are.
	inert := strings.NewReplacer("<", "‹", ">", "›", "&", "＆").Replace
	h := windows[0].part.history
	model := porcupine.Model{
		Partition: func([]porcupine.Operation) [][]porcupine.Operation { return partitions },
		Init:      func() any { return nil },
		Step:      step[S, T],
		Hash:      func(p any) uint64 { return p.(*prefix[S]).hash },
		Equal: func(a, b any) bool {
			// Partitions run in parallel, so each comparison has its own counter.
			s := search[S, T]{window: windows[0]}
			return s.same(a.(*prefix[S]), b.(*prefix[S]))
		},
		DescribeOperation: func(input, _ any) string {
			op := input.(*move[S, T]).op
			switch {
			case op == none:
				return "end"
			case h[op].Outcome == Unknown:
				return inert(fmt.Sprintf("c%d: %s?", h[op].Client, h.Span(op).Text))
			}
			return inert(fmt.Sprintf("c%d: %s", h[op].Client, h.Span(op).Text))
		},
		DescribeState: func(state any) string { return inert(describeState(state.(*prefix[S]).state)) },
	}
	_, info := porcupine.CheckOperationsVerbose(model, nil, 0)
	for _, s := range searches {
		s.budget, s.replaying = math.MaxInt, true
	}
	return porcupine.Visualize(model, info, out)
}

package check

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"
)

// picture searches the window again, keeping what Porcupine needs to draw it.
func (w window[S, T]) picture(out io.Writer) error {
	s, operations := w.prepare(w.part.model.Budget)
	assignRows(operations)
	// Porcupine's page puts some of these texts into its markup as they are.
	inert := strings.NewReplacer("<", "‹", ">", "›", "&", "＆").Replace
	model, h := s.porcupineModel(), w.part.history
	model.DescribeState = func(state any) string { return inert(describeState(state.(*prefix[S]).state)) }
	model.DescribeOperation = func(input, _ any) string {
		op := input.(*move).op
		switch {
		case op == none:
			return "end"
		case h[op].Outcome == Unknown:
			return inert(fmt.Sprintf("c%d: %s?", h[op].Client, h.Span(op).Text))
		}
		return inert(fmt.Sprintf("c%d: %s", h[op].Client, h.Span(op).Text))
	}
	_, info := porcupine.CheckOperationsVerbose(model, operations, 0)
	s.budget, s.replaying = math.MaxInt, true
	return porcupine.Visualize(model, info, out)
}

// assignRows keeps the bars apart. A row for each client would not do that, since
// a client may have many operations in flight.
func assignRows(operations []porcupine.Operation) {
	slices.SortStableFunc(operations, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var ends []int64
	for i, op := range operations {
		row := slices.IndexFunc(ends, func(end int64) bool { return end < op.Call })
		if row == none {
			row, ends = len(ends), append(ends, 0)
		}
		operations[i].ClientId, ends[row] = row, op.Return
	}
}

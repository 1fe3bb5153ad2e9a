package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sequencer/sequencer/core/record"
)

// ErrNotJournaled says that the journal does not reach a receipt's seq.
var ErrNotJournaled = errors.New("the journal has no record at this seq")

// Reconciliation is how a client's receipts compare with the journal.
type Reconciliation struct {
	Matched int
	// Broken are the receipts that the journal does not bear out, by seq.
	Broken []Broken
	// Unclaimed are the seqs of the client's inputs that it has no receipt for:
	// those whose outcome was unknown, or that someone else made in its name.
	Unclaimed []uint64
}

// Broken is a receipt, and an ErrOtherInput or ErrNotJournaled.
type Broken struct {
	Retained
	Err error
}

// Reconcile compares one client's receipts, in any order, with the journal. Its
// error is the journal's own.
func Reconcile(client string, receipts []Retained, journal Journal) (Reconciliation, error) {
	var result Reconciliation
	due := slices.SortedStableFunc(slices.Values(receipts), func(a, b Retained) int { return cmp.Compare(a.Seq, b.Seq) })
	settle := func(err error) {
		if err == nil {
			result.Matched++
		} else {
			result.Broken = append(result.Broken, Broken{due[0], err})
		}
		due = due[1:]
	}
	var r record.Record
	for raw, err := range journal {
		if err == nil {
			err = r.Decode(raw)
		}
		if err != nil {
			return result, err
		}
		for len(due) > 0 && due[0].Seq < r.Seq {
			settle(fmt.Errorf("%w: it goes on at seq %d", ErrNotJournaled, r.Seq))
		}
		if r.Kind == record.KindInput && r.Client == client && (len(due) == 0 || due[0].Seq != r.Seq) {
			result.Unclaimed = append(result.Unclaimed, r.Seq)
		}
		for len(due) > 0 && due[0].Seq == r.Seq {
			due[0].Client = cmp.Or(due[0].Client, client)
			settle(due[0].Match(raw))
		}
	}
	for len(due) > 0 {
		settle(ErrNotJournaled)
	}
	return result, nil
}

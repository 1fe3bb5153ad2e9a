package check_test

import (
	"fmt"
	"time"

	"github.com/sequencer/sequencer/sim/check"
)

func ExampleAppend() {
	var h check.History[check.Txn]
	write := check.Txn{{Kind: check.Push, Key: "x", Element: 1}}
	h.End(h.Begin(1, 0, write), time.Second, check.OK, write)
	read := check.Txn{{Kind: check.Read, Key: "x"}}
	h.End(h.Begin(2, 2*time.Second, read), 3*time.Second, check.OK, read)

	fmt.Println(check.Append(h).Err())
	// Output:
	// G-single-realtime: Each of 2 transactions must come before the next, and the last before the first, so no serial order that respects real time explains them.
	//   op 0, client 1: append 1 to x (0s to 1s)
	//     ↓ real-time: op 0 returned before op 1 was called
	//   op 1, client 2: read x → [] (2s to 3s)
	//     ↓ rw: op 1 read x without the 1 that op 0 appended
}

func ExampleLinearizable() {
	type increment struct{ Total int }
	counter := check.Model[int, increment]{
		Step: func(total int, op increment, answered bool) (int, bool) {
			return total + 1, !answered || op.Total == total+1
		},
	}

	var h check.History[increment]
	h.Begin(1, 0, increment{}) // never answered: it may have counted
	h.End(h.Begin(2, 1, increment{}), 2, check.OK, increment{Total: 2})
	fmt.Println(check.Linearizable(counter, h).Verdict)

	h.End(h.Begin(2, 3, increment{}), 4, check.OK, increment{Total: 4})
	fmt.Println(check.Linearizable(counter, h).Verdict)
	// Output:
	// valid
	// invalid
}

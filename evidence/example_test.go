package evidence_test

import (
	"fmt"

	"github.com/sequencer/sequencer/evidence"
)

// Anyone who has the journal and the signer's public key can prove a record,
// without the signer's help.
func ExampleRebuild() {
	published := history{}.grown(5, "pay")
	checkpoint, trusted := published.head(), verifier()

	proof, err := evidence.Rebuild(trusted, checkpoint, 3, published.journal)
	if err != nil {
		panic(err)
	}
	for _, retained := range []string{"pay 3", "pay 300"} {
		_, err := proof.VerifyInput(trusted, evidence.Retained{Seq: 3, Client: "alice", Input: []byte(retained)})
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// the record is not the retained one: seq 3 has the 5 bytes "pay 3", not the 7 bytes "pay 300"
}

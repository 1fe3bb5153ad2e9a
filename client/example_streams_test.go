package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/localcluster"
	"github.com/sequencer/sequencer/internal/must"
)

// dialDev stands in for a client of "seqnode dev --app counter", and for the
// public key that it prints.
func dialDev() (c *client.Client, signerKey evidence.PublicKey, stop func()) {
	cluster := localcluster.Start(1, node.Config{App: counter.App()}, nil)
	key := cluster.StartReaders(counter.App())
	c = must.Get(client.New(cluster.Addrs(), client.Options{Name: "alice"}))
	return c, key.Public(), func() {
		c.Close()
		cluster.Close()
	}
}

func ExampleClient_Subscribe() {
	c, _, stop := dialDev()
	defer stop()
	ctx := context.Background()
	for delta := range int64(3) {
		must.Get(c.Submit(ctx, counter.Input(delta+1)))
	}

	cursor := client.Cursor{Seq: 1}
	for range 3 { // each time as if after a restart
		for m, err := range c.Subscribe(ctx, counter.Topic, cursor) {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Printf("%s\n", m.Body)
			cursor = m.Next // store it together with the message's effects
			break
		}
	}
	// Output:
	// {"seq":1,"total":1}
	// {"seq":2,"total":3}
	// {"seq":3,"total":6}
}

func ExampleProofs_Prove() {
	c, signerKey, stop := dialDev()
	defer stop()
	ctx := context.Background()
	input := []byte(`{"delta":5}`)
	receipt := must.Get(c.Submit(ctx, input))

	proofs := must.Get(c.Proofs(ctx, signerKey))
	proven, err := proofs.Prove(ctx, client.Retained{Seq: receipt.Seq, Client: "alice", Input: input, Replies: receipt.Replies})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("seq %d is in the signed journal of cluster %s\n", proven.Seq, proven.Statement.Cluster)

	// From here on, the proof needs only the public key.
	_, err = proven.VerifyInput(proofs.Verifier, client.Retained{Seq: 1, Input: []byte(`{"delta":6}`)})
	fmt.Println(err)
	// Output:
	// seq 1 is in the signed journal of cluster local
	// the record is not the retained one: seq 1 has the 11 bytes "{\"delta\":5}", not the 11 bytes "{\"delta\":6}"
}

func ExampleProofs_Rebuild() {
	c, signerKey, stop := dialDev()
	defer stop()
	ctx := context.Background()
	for range 4 {
		must.Get(c.Submit(ctx, counter.Input(1)))
	}
	proofs := must.Get(c.Proofs(ctx, signerKey))
	published := must.Get(proofs.Head(ctx, 4)).Checkpoint

	proof, err := proofs.Rebuild(ctx, published, 3) // asks no signer
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("seq %d, with %d hashes\n", proof.Seq, len(proof.Hashes))
	// Output: seq 3, with 2 hashes
}

func ExampleProofs_Watch() {
	c, signerKey, stop := dialDev()
	defer stop()
	ctx := context.Background()

	verdicts := make(chan client.Verdict, 1)
	watch := must.Get(must.Get(c.Proofs(ctx, signerKey)).Watch(30*time.Second, func(v client.Verdict) { verdicts <- v }))
	defer watch.Close()

	input := []byte(`{"delta":5}`)
	receipt := must.Get(c.Submit(ctx, input))
	if err := watch.Add(client.Retained{Seq: receipt.Seq, Input: input}); err != nil {
		log.Fatal(err)
	}
	if v := <-verdicts; v.Err != nil {
		fmt.Println("alarm:", v.Err)
	} else {
		fmt.Println("proven:", v.Seq)
	}
	// Output: proven: 1
}

func ExampleClient_Reconcile() {
	c, _, stop := dialDev()
	defer stop()
	ctx := context.Background()
	var kept []client.Retained
	for delta := range int64(3) {
		input := counter.Input(delta)
		receipt := must.Get(c.Submit(ctx, input))
		if delta != 1 { // suppose that this receipt was lost in a crash
			kept = append(kept, client.Retained{Seq: receipt.Seq, Input: input, Replies: receipt.Replies})
		}
	}

	result, err := c.Reconcile(ctx, kept)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d match, %d do not, and there is no receipt for %v\n", result.Matched, len(result.Broken), result.Unclaimed)
	// Output: 2 match, 0 do not, and there is no receipt for [2]
}

package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/localcluster"
	"github.com/sequencer/sequencer/transport/wire"
)

// startCounter stands in for "seqnode dev --app counter".
func startCounter() (addr string, stop func()) {
	cluster := localcluster.Start(1, node.Config{App: counter.App()}, nil)
	return cluster.Addrs(), cluster.Close
}

func Example() {
	addr, stop := startCounter()
	defer stop()
	ctx := context.Background()

	c, err := client.New(addr, client.Options{Name: "alice"})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	receipt, err := c.Submit(ctx, []byte(`{"delta":5}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("seq %d: %s\n", receipt.Seq, receipt.Replies[0])

	answer, err := c.Query(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", answer.Body)

	for r, err := range c.Records(ctx, 1) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d %s %s\n", r.Seq, r.Client, r.Input)
	}
	// Output:
	// seq 1: {"seq":1,"total":5}
	// {"seq":1,"total":5}
	// 1 alice {"delta":5}
}

func ExampleClient_SubmitAsync() {
	addr, stop := startCounter()
	defer stop()
	ctx := context.Background()
	c, err := client.New(addr, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var last client.Receipt
	done := func(receipts []client.Receipt, err error) {
		if err != nil {
			log.Print(err)
			return
		}
		last = receipts[0]
	}
	for range 10_000 {
		if err := c.SubmitAsync(ctx, counter.Input(1), done); err != nil {
			log.Fatal(err)
		}
	}
	if err := c.Flush(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", last.Replies[0])
	// Output: {"seq":10000,"total":10000}
}

func ExampleClient_SubmitRequest() {
	addr, stop := startCounter()
	defer stop()
	ctx := context.Background()
	c, err := client.New(addr, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	transfer := client.Request{
		Inputs:    []client.Input{{Payload: counter.Input(-20)}, {Payload: counter.Input(20)}},
		ExpectSeq: 1,
	}
	for _, key := range []string{"transfer-17", "transfer-17", "transfer-18"} {
		transfer.Key = key
		receipts, err := c.SubmitRequest(ctx, transfer)
		refusal, refused := errors.AsType[*client.Refusal](err)
		switch {
		case err == nil:
			fmt.Println(key, "has seqs", receipts[0].Seq, "and", receipts[1].Seq)
		case errors.Is(err, client.ErrOutcomeUnknown):
			fmt.Println(key, "may have been applied: send it again with the same key")
		case refused && refusal.Code == wire.CodeSeqConflict:
			fmt.Println(key, "came too late:", refusal.Reason)
		default:
			fmt.Println(key, "was not applied:", err)
		}
	}
	// Output:
	// transfer-17 has seqs 1 and 2
	// transfer-17 has seqs 1 and 2
	// transfer-18 came too late: the next seq is 3, not 1
}

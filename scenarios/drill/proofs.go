package drill

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/proofs"
)

const (
	// ample is a time that a healthy process meets even on an overloaded machine.
	ample      = 45 * time.Second
	alarmBound = time.Second
)

// proving takes an input from its receipt to a proof, and then stalls the signers.
func proving(t *testing.T, start Starter) {
	c := start(t, Spec{App: counter.App(), Zones: []string{"a", "a", "a"}, Signers: 2})
	nodes, signers, verifier := c.Addrs(Node), c.Addrs(Signer), c.Verifier()
	l := startLoad(c, nodes)
	l.advance(t, 1+c.Rand().IntN(evidence.BlockSize/2))
	c.Kill(signers[1]) // so that the two do not see the journal in the same pieces
	l.advance(t, evidence.BlockSize)
	c.Start(signers[1])
	l.stop(t)
	last := uint64(l.sent)
	published := sameJournal(t, c, nodes, last)
	var clients []*proofs.Client
	c.Do(func(e env.Env) {
		for _, seeds := range [][]env.Addr{signers[:1], signers[1:], signers} {
			clients = append(clients, proofs.NewClient(e, transport.Config{Seeds: seeds}, verifier))
		}
	})
	either := clients[2]
	retained := func(a ack) evidence.Retained { return evidence.Retained{Seq: a.seq, Input: counter.Input(a.delta)} }

	// One input is in a block, and the last is under a head.
	for _, mine := range []evidence.Retained{retained(l.acks[c.Rand().IntN(evidence.BlockSize/2)]), retained(l.acks[len(l.acks)-1])} {
		proven, err := ask(c, func(done func(proofs.Proven, error)) { either.Prove(mine, ample, done) })
		if err != nil {
			t.Fatalf("seq %d is not proven: %v", mine.Seq, err)
		}
		other := evidence.Retained{Seq: mine.Seq, Input: counter.Input(-1)}
		if _, err := proven.VerifyInput(verifier, other); !errors.Is(err, evidence.ErrOtherInput) {
			t.Fatalf("against other bytes, the proof of seq %d gives %v", mine.Seq, err)
		}
		rebuilt, err := evidence.Rebuild(verifier, proven.Checkpoint, mine.Seq, func(yield func([]byte, error) bool) {
			for f := range published.All() {
				if !yield(f.Raw(), nil) {
					return
				}
			}
		})
		if !reflect.DeepEqual(rebuilt, proven.Proof) {
			t.Fatalf("the signer's proof is %+v, and the journal's is %+v (%v)", proven.Proof, rebuilt, err)
		}
	}

	var blocks []proofs.Signed
	for i, client := range clients[:2] {
		block, err := ask(c, func(done func(proofs.Signed, error)) { client.Block(1, ample, done) })
		if blocks = append(blocks, block); err != nil || block.First != 1 || block.Size != evidence.BlockSize || block != blocks[0] {
			t.Fatalf("%s gives the first block as %q (%v), and %s as %q", signers[i], block.Checkpoint, err, signers[0], blocks[0].Checkpoint)
		}
		incomplete := last/evidence.BlockSize*evidence.BlockSize + 1
		block, err = ask(c, func(done func(proofs.Signed, error)) { client.Block(incomplete, ample, done) })
		if failure, _ := errors.AsType[*api.Error](err); failure.GetCode() != api.Code_CODE_NOT_FOUND {
			t.Fatalf("with %d records, %s gives the block from seq %d as %q (%v)", last, signers[i], incomplete, block.Checkpoint, err)
		}
	}

	watch := func(bound time.Duration) (time.Duration, error) {
		return askWith(c, func(e env.Env, done func(time.Duration, error)) {
			began := e.Now()
			proofs.NewWatch(e, either, bound, func(v proofs.Verdict) { done(e.Now()-began, v.Err) }).Add(retained(l.acks[0]))
		})
	}
	c.Pause(signers[0])
	if took, err := watch(ample); err != nil {
		t.Fatalf("with one signer stalled, the alarm fired after %v: %v", took, err)
	}
	c.Pause(signers[1])
	if took, err := watch(alarmBound); !errors.Is(err, proofs.ErrOverdue) || took < alarmBound {
		t.Fatalf("with both signers stalled and a bound of %v, the verdict after %v is %v", alarmBound, took, err)
	}
	c.Resume(signers[0])
	c.Resume(signers[1])
	if took, err := watch(ample); err != nil {
		t.Fatalf("with the signers back, the alarm fired after %v: %v", took, err)
	}
}

func ask[T any](c Cluster, call func(done func(T, error))) (T, error) {
	return askWith(c, func(_ env.Env, done func(T, error)) { call(done) })
}

// askWith makes a call on the client's loop, and waits for its answer.
func askWith[T any](c Cluster, call func(e env.Env, done func(T, error))) (result T, err error) {
	answered := false
	c.Do(func(e env.Env) { call(e, func(r T, failure error) { result, err, answered = r, failure, true }) })
	c.Await("an answer", func() bool { return answered })
	return result, err
}

package signer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/internal/sourcetest"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/proofs"
)

const patience = 10 * time.Second

// tiny reaches several blocks and rows within a hundred records.
var tiny = signer.Limits{BlockSize: 8, TileHeight: 2, CachedTiles: 3, CommitRecords: 16}

type stage struct {
	*sourcetest.World
	t        testing.TB
	key      *evidence.PrivateKey
	verifier evidence.Verifier
	signers  map[env.Addr]*signer.Signer
}

func newStage(t testing.TB, seed uint64) *stage {
	text, err := evidence.GenerateKey(strings.NewReader(strings.Repeat("k", 32)), "signer")
	if err != nil {
		t.Fatal(err)
	}
	key, err := evidence.ParsePrivateKey([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return &stage{
		World: sourcetest.New(t, seed), t: t, key: key, signers: map[env.Addr]*signer.Signer{},
		verifier: evidence.Verifier{Cluster: "test", Keys: []evidence.PublicKey{key.Public()}},
	}
}

func (s *stage) write(n int) {
	for range n {
		s.Append("alice", fmt.Sprint("input ", s.Last()+1))
	}
}

func (s *stage) signer(name string, c signer.Config) *sim.Process {
	if c.Key = s.key; c.Source.Seeds == nil {
		c.Source.Seeds = s.Follow(0, 1).Seeds
	}
	if err := c.Validate(); err != nil {
		s.t.Fatal(err)
	}
	return s.Add(name, func(e env.Env) { s.signers[e.Addr()] = signer.Start(e, c) }, sim.Unsupervised())
}

// An asker is a client's process. Its calls return once they are answered.
type asker struct {
	*sim.Process
	stage  *stage
	client *proofs.Client
}

func (s *stage) asker(signers []env.Addr, options ...sim.Option) *asker {
	a := &asker{stage: s}
	a.Process = s.Add(fmt.Sprint("asker", len(s.Processes())), func(e env.Env) {
		a.client = proofs.NewClient(e, transport.Config{Seeds: signers}, s.verifier)
	}, options...)
	s.Await("the asker", func() bool { return a.client != nil })
	return a
}

func ask[T any](a *asker, call func(done func(T, error)) func()) (result T, err error) {
	a.stage.t.Helper()
	answered := false
	a.Do(func(env.Env) { call(func(r T, e error) { result, err, answered = r, e, true }) })
	a.stage.Await("an answer", func() bool { return answered })
	return result, err
}

func (a *asker) head(atLeast uint64) (proofs.Signed, error) {
	return ask(a, func(done func(proofs.Signed, error)) func() { return a.client.Head(atLeast, patience, done) })
}

func (a *asker) block(seq uint64) (proofs.Signed, error) {
	return ask(a, func(done func(proofs.Signed, error)) func() { return a.client.Block(seq, patience, done) })
}

func (a *asker) proof(seq uint64) (proofs.Proven, error) {
	return ask(a, func(done func(proofs.Proven, error)) func() { return a.client.Proof(seq, true, patience, done) })
}

func (a *asker) tie(x, y proofs.Signed) (*evidence.Consistency, error) {
	return ask(a, func(done func(*evidence.Consistency, error)) func() { return a.client.Tie(x, y, patience, done) })
}

// proveAll gets each record's proof, and holds it against the journal.
func (a *asker) proveAll(from, to uint64) {
	s := a.stage
	s.t.Helper()
	for seq := from; seq <= to; seq++ {
		if p, err := a.proof(seq); err != nil || p.Leaf != evidence.LeafHash(s.Frames[seq-1].Raw()) {
			s.t.Fatalf("seq %d is not proven: %v", seq, err)
		}
	}
}

package scenarios

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/scenarios/invariant"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/proofs"
	"github.com/sequencer/sequencer/transport/wire"
)

const (
	groupSigner  = "signer"
	signerHashes = "signer/hashes-"
	signerState  = "signer/state"
	blockSize    = 16

	invariantProofs = "proofs-hold"
)

// signing is the signers, and the source that tries to mislead the first of them.
type signing struct {
	verifier   evidence.Verifier
	signers    []*signerProcess
	statements *invariant.Statements
	rolledBack *sim.Process
}

type signerProcess struct {
	*sim.Process
	*signer.Signer        // of its latest start
	signed         uint64 // the largest size that it has given out
	damaged        bool
}

func (c *cluster) addSigners() {
	text, _ := evidence.GenerateKey(strings.NewReader(strings.Repeat("k", 32)), clusterID) // neither can fail
	key, _ := evidence.ParsePrivateKey([]byte(text))
	c.verifier = evidence.Verifier{Cluster: clusterID, Keys: []evidence.PublicKey{key.Public()}}
	c.statements = invariant.NewStatements(c.Fail, c.journal, clusterID, blockSize)
	limits := signer.Limits{BlockSize: blockSize, TileHeight: 3, CommitInterval: 3 * time.Second}
	if c.on("tight-gateways") {
		limits.TileHeight, limits.CachedTiles, limits.CommitRecords = 2, 2, 24
	}
	var procs []*sim.Process
	for number := 1; number <= c.number("signers"); number++ {
		s, config := new(signerProcess), signer.Config{Source: c.source(c.sources, false), Key: key, Codec: c.codec, Limits: limits}
		if number == 1 && c.on("rolled-back-source") {
			c.rolledBack = c.Add("rolled-back", func(e env.Env) { c.serveAnotherHistory(e, s) }, c.zone(1))
			config.Source.Seeds = append([]env.Addr{c.rolledBack.Addr()}, c.sources...)
		}
		s.Process = c.Add(processName(groupSigner, number), func(e env.Env) { s.Signer = signer.Start(e, config) }, c.zone(number))
		c.signers, procs = append(c.signers, s), append(procs, s.Process)
	}
	c.gateways = append(c.gateways, procs)
	c.OnSend(c.signerSent)
	c.Add("prover", c.keepAsking, c.zone(1))
}

func (c *cluster) signerOf(p *sim.Process) *signerProcess {
	if i := slices.IndexFunc(c.signers, func(s *signerProcess) bool { return s.Process == p }); i >= 0 {
		return c.signers[i]
	}
	return nil
}

// spares vetoes damage that a signer does not claim to survive: to both copies of its state.
func (s *signerProcess) spares(f fault.Fault, path string) bool {
	if !f.Kind.Damages() {
		return false
	}
	hashes := strings.HasPrefix(path, signerHashes)
	s.damaged = s.damaged || hashes
	// Until its first save has finished, the state has one copy, and a signer that
	// loses every copy is right to refuse to start.
	return !hashes && (path != signerState || !slices.Contains(s.Disk().DurableFiles(), signerState+".copy"))
}

func (c *cluster) signerSent(m sim.Message) {
	var response interface {
		proto.Message
		GetCheckpoint() string
	}
	switch {
	case m.Reply && m.Service == api.ServiceCheckpoint:
		response = new(api.GetCheckpointResponse)
	case m.Reply && m.Service == api.ServiceProof:
		response = new(api.GetProofResponse)
	default:
		return
	}
	if proto.Unmarshal(m.Data, response) == nil && response.GetCheckpoint() != "" {
		s := c.signerOf(m.From)
		s.signed = max(s.signed, c.statements.Signed(s.Name(), evidence.Checkpoint(response.GetCheckpoint())))
		c.statements.Backed(s.Name(), s.signed, s.durableSize())
	}
}

// durableSize reads the copy of the state that faults spare. Without one it is zero.
func (s *signerProcess) durableSize() uint64 {
	file, _ := s.Disk().ReadDurable(signerState+".copy", 0, math.MaxInt32)
	size, _ := signer.Inspect(file)
	return size
}

func (c *cluster) proofsFrom(e env.Env, s *signerProcess) *proofs.Client {
	return proofs.NewClient(e, transport.Config{Seeds: []env.Addr{s.Addr()}, Limits: transport.Limits{MinBackoff: time.Second / 2}}, c.verifier)
}

// keepAsking is the prover's work. It is sparing, since signatures are costly.
func (c *cluster) keepAsking(e env.Env) {
	const timeout = 2 * time.Second
	var previous proofs.Signed
	var timer env.Timer
	timer = env.After(e, time.Second, func() {
		r, s := e.Rand(), pick(e.Rand(), c.signers...)
		if c.Now() < c.Plan.Duration {
			timer.Reset(upTo(r, c.Plan.Duration/4))
		}
		client, seq := c.proofsFrom(e, s), 1+r.Uint64N(c.journal.Last()+1)
		signed := func(next proofs.Signed, err error) {
			if c.judge(s, err) && previous.Checkpoint != "" && r.IntN(2) == 0 {
				client.Tie(previous, next, timeout, func(_ *evidence.Consistency, err error) { c.judge(s, err) })
			}
			previous = next
		}
		switch r.IntN(4) {
		case 0:
			client.Block(seq, timeout, signed)
		case 1:
			client.Proof(seq, true, timeout, func(_ proofs.Proven, err error) { c.judge(s, err) })
		default:
			client.Head(0, timeout, signed)
		}
	})
}

// judge reports whether a call succeeded. A signer may be slow or lack a record,
// but whatever it does send must verify.
func (c *cluster) judge(s *signerProcess, err error) bool {
	failure, _ := errors.AsType[*api.Error](err)
	if err != nil && !errors.Is(err, transport.ErrTimeout) && failure.GetCode() != api.Code_CODE_NOT_FOUND && !c.beyondRepair(s, err) {
		c.Fail(invariantProofs, "an answer of %s does not hold: %v", s.Name(), err)
	}
	return err == nil
}

func (c *cluster) beyondRepair(s *signerProcess, err error) bool {
	failure, _ := errors.AsType[*api.Error](err)
	return failure.GetCode() == api.Code_CODE_INTERNAL && s.damaged && c.journal.MayLack(1)
}

// signersLack says which healed signer has not reached seq, and could have.
func (c *cluster) signersLack(healed []*sim.Process, seq uint64) string {
	for _, s := range c.signers {
		switch {
		case !slices.Contains(healed, s.Process):
		case !s.Up():
			return s.Name() + " did not restart"
		case s.Status().Seq < seq && !c.journal.MayLack(s.Status().Seq+1):
			return fmt.Sprintf("%s stayed at seq %d, short of %d (%s)", s.Name(), s.Status().Seq, seq, s.Status().Problem)
		}
	}
	return ""
}

// finishSigners cuts each signer's power just after it has signed, and then demands
// a head that continues that one, and the proof of some record.
func (c *cluster) finishSigners() {
	const timeout = time.Minute
	for _, s := range c.signers {
		if s.Status().Seq == 0 && c.journal.MayLack(1) {
			continue // the journal was trimmed before it had begun, so it has nothing to sign
		}
		var failure error
		var head proofs.Signed
		step := func(what string, ask func(*proofs.Client, func(error))) {
			ended := false
			c.auditor.Process.Do(func(e env.Env) { ask(c.proofsFrom(e, s), func(err error) { failure, ended = err, true }) })
			if _ = c.RunUntil(func() bool { return ended }, 2*timeout); failure != nil && !c.beyondRepair(s, failure) {
				c.Fail(invariantProofs, "with everything healed, %s gave no %s: %v", s.Name(), what, failure)
			}
		}
		askHead := func(client *proofs.Client, done func(error)) {
			client.Head(head.Size, timeout, func(signed proofs.Signed, err error) {
				head = signed
				done(err)
			})
		}
		step("head", askHead)
		s.PowerOff()
		s.Start()
		_ = c.RunFor(time.Second) // for it to hear from its first source
		if step("head after a power loss", askHead); head.Size > 0 {
			step("proof", func(client *proofs.Client, done func(error)) {
				client.Proof(1+c.rand.Uint64N(head.Size), true, timeout, func(_ proofs.Proven, err error) { done(err) })
			})
		}
	}
}

// serveAnotherHistory is a node that was restored from a backup and kept its
// cluster's id. Its journal is the true one up to just before the last record that
// the signer has signed, and then goes its own way, and further.
func (c *cluster) serveAnotherHistory(e env.Env, s *signerProcess) {
	e.Listen(wire.ServiceJournal, func(conn env.Conn) env.Handler {
		return env.Callbacks{OnMessage: func(msg []byte) {
			var answer wire.Message = &wire.Welcome{Cluster: clusterID, App: c.workload.App.Name}
			switch m, _ := wire.Decode(msg); m := m.(type) {
			case *wire.Ping:
				answer = &wire.Pong{ID: m.ID}
			case *wire.Read:
				answer = c.readAnotherHistory(m, s.signed)
			}
			_ = conn.Send(wire.Encode(answer)) // if it is lost, the signer moves on
		}}
	})
}

func (c *cluster) readAnotherHistory(m *wire.Read, fork uint64) wire.Message {
	last := c.journal.Last() + 2
	switch {
	case c.journal.MayLack(m.From):
		return wire.Refuse(wire.CodeTrimmed, "seq %d is trimmed", m.From).For(m.ID)
	case fork == 0 || m.From > last:
		return wire.Refuse(wire.CodeUnavailable, "it has nothing to offer").For(m.ID)
	case m.From < fork:
		return &wire.Records{ID: m.ID, First: 1, Last: last, Frames: record.Frames(c.journal.Frame(m.From))}
	}
	var at record.Position
	if fork > 1 {
		at = c.journal.Frame(fork - 1).Position()
	}
	var frames record.Frames
	for at.Seq < m.From {
		frames, at = frames[:0].Append(at, &record.Record{Seq: at.Seq + 1, Kind: record.KindInput, Client: "another history"})
	}
	return &wire.Records{ID: m.ID, First: 1, Last: last, Frames: frames}
}

package signer

import (
	"errors"
	"slices"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/internal/serve"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// An extent names a checkpoint: a block from first to size, or with first zero a head.
type extent struct{ first, size uint64 }

func (s *Signer) head() extent { return extent{size: s.store.committed.tree.Size()} }

// reachable is the last seq that a commit could take in now.
func (s *Signer) reachable() uint64 {
	if s.tail == nil || s.diskTrouble != nil {
		return 0
	}
	return s.tail.Position.Seq
}

func (s *Signer) blockOf(seq uint64) extent {
	size := s.config.Limits.BlockSize
	before := (seq - 1) / size * size
	return extent{first: before + 1, size: before + size}
}

// checkpoint calls done with a checkpoint, or fails the call.
func (s *Signer) checkpoint(conn *serve.Conn, x extent, done func(evidence.Checkpoint)) {
	s.checkpoints.get(x, func(done func(evidence.Checkpoint, error)) { s.sign(x, done) }, func(c evidence.Checkpoint, err error) {
		if err != nil {
			conn.Fail(errorOf(err))
			return
		}
		done(c)
	})
}

func (s *Signer) sign(x extent, done func(evidence.Checkpoint, error)) {
	alwaysCommitted.Check(s.env, s.hasCommitted(x.size))
	statement := evidence.Statement{Cluster: s.store.committed.cluster, Size: x.size, First: x.first}
	s.tiles.compute(func(nodes evidence.Nodes) { statement.Root = nodes.Root(x.size) }, func(err error) {
		if err != nil {
			done("", err)
			return
		}
		if s.signatures++; x.first != 0 {
			probeBlock.Hit(s.env)
		} else {
			probeHead.Hit(s.env)
		}
		var c evidence.Checkpoint
		key := s.config.Key
		s.env.Offload(func() { c, err = key.Sign(statement) }, func() { done(c, err) })
	})
}

// compute runs fn over the tree and then done, or fails the call.
func (s *Signer) compute(conn *serve.Conn, fn func(evidence.Nodes), done func()) {
	s.tiles.compute(fn, func(err error) {
		if err != nil {
			conn.Fail(errorOf(err))
			return
		}
		done()
	})
}

func errorOf(err error) *api.Error {
	if errors.Is(err, errBeyondRepair) {
		return api.Errorf(api.Code_CODE_INTERNAL, "%v", err)
	}
	return api.Errorf(api.Code_CODE_UNAVAILABLE, "%v", err)
}

func (s *Signer) getCheckpoint(conn *serve.Conn, r *api.GetCheckpointRequest) *api.Error {
	if _, failure := api.ClientName(conn.Caller(), ""); failure != nil {
		return failure
	}
	answer := func(c evidence.Checkpoint) {
		conn.Finish(api.Encode(&api.GetCheckpointResponse{Checkpoint: string(c), Key: s.config.Key.Public().String()}))
	}
	switch {
	case r.BlockOf != 0 && r.AtLeast != 0:
		return api.Errorf(api.Code_CODE_INVALID, "block_of asks for a block and at_least for a head: give one of them")
	case r.BlockOf > evidence.MaxSize:
		return api.Errorf(api.Code_CODE_NOT_FOUND, "no journal reaches seq %d", r.BlockOf)
	case r.BlockOf != 0:
		block := s.blockOf(r.BlockOf)
		s.await(conn, block.size, func() { s.checkpoint(conn, block, answer) })
	default:
		s.await(conn, max(r.AtLeast, s.reachable()), func() { s.checkpoint(conn, s.head(), answer) })
	}
	return nil
}

func (s *Signer) getConsistency(conn *serve.Conn, r *api.GetConsistencyRequest) *api.Error {
	if _, failure := api.ClientName(conn.Caller(), ""); failure != nil {
		return failure
	}
	if r.OldSize > r.NewSize {
		return api.Errorf(api.Code_CODE_INVALID, "old_size %d is larger than new_size %d", r.OldSize, r.NewSize)
	}
	var root evidence.Hash
	var path []evidence.Hash
	prove := func(nodes evidence.Nodes) {
		if root = nodes.Root(r.OldSize); r.OldSize > 0 {
			path = nodes.Consistency(r.OldSize, r.NewSize)
		}
	}
	s.await(conn, r.NewSize, func() {
		s.compute(conn, prove, func() {
			conn.Finish(api.Encode(&api.GetConsistencyResponse{OldRoot: root[:], Hashes: slicesOf(path)}))
		})
	})
	return nil
}

func (s *Signer) getProof(conn *serve.Conn, r *api.GetProofRequest) *api.Error {
	client, failure := api.ClientName(conn.Caller(), r.Client)
	if failure != nil {
		return failure
	}
	if r.Seq == 0 {
		return api.Errorf(api.Code_CODE_INVALID, "seqs start at 1")
	}
	need := r.Seq
	if need <= s.reachable() && s.blockOf(need).size <= s.reachable() {
		need = s.blockOf(need).size
	}
	s.await(conn, need, func() {
		s.prove(conn, r.Seq, func(response *api.GetProofResponse) {
			if r.OmitRecord {
				conn.Finish(api.Encode(response))
			} else {
				s.attachRecord(conn, client, response)
			}
		})
	})
	return nil
}

func (s *Signer) prove(conn *serve.Conn, seq uint64, done func(*api.GetProofResponse)) {
	x := s.blockOf(seq)
	if !s.hasCommitted(x.size) {
		x = s.head()
	}
	var leaf evidence.Hash
	var path []evidence.Hash
	s.compute(conn, func(nodes evidence.Nodes) { leaf, path = nodes.Leaf(seq), nodes.Inclusion(seq, x.size) }, func() {
		s.checkpoint(conn, x, func(c evidence.Checkpoint) {
			done(&api.GetProofResponse{Seq: seq, Leaf: leaf[:], Hashes: slicesOf(path), Checkpoint: string(c)})
		})
	})
}

func (s *Signer) attachRecord(conn *serve.Conn, client string, response *api.GetProofResponse) {
	s.history.Fetch(s.store.committed.cluster, response.Seq, 1, func(frames record.Frames, refusal *wire.Refusal) {
		switch {
		case refusal != nil && refusal.Code == wire.CodeTrimmed:
			response.Withheld = "the record has been trimmed"
		case refusal != nil:
			conn.Fail(api.ErrorOf(refusal))
			return
		default:
			raw := record.Frame(frames[:record.FrameSize(frames)]).Raw()
			if evidence.LeafHash(raw) != evidence.Hash(response.Leaf) {
				s.history.Distrust()
				conn.Fail(api.Errorf(api.Code_CODE_UNAVAILABLE, "the source has another record at seq %d than this signer has signed", response.Seq))
				return
			}
			if !conn.Caller().Has(wire.RightJournal) {
				response.Withheld = secret(s.config.Codec, raw, client)
			}
			if response.Withheld == "" {
				response.Record = raw
			}
		}
		conn.Finish(api.Encode(response))
	})
}

// secret says why a client without the journal right may not see a record, if so.
func secret(codec machine.OutputCodec, raw []byte, client string) (why string) {
	const forOthers = "the record holds outputs for others, so reading it takes the journal right"
	var r record.Record
	if r.Decode(raw) != nil || r.Client != client {
		return "the record is not this client's, so reading it takes the journal right"
	}
	if codec == nil {
		if slices.ContainsFunc(r.Outputs, func(o record.Output) bool { return !o.Reply }) {
			return forOthers
		}
		return ""
	}
	defer func() {
		if recover() != nil { // nobody can say whose the outputs are
			why = forOthers
		}
	}()
	codec.Route(&r, func(m machine.Message) {
		if m.Client != "" && m.Client != client {
			why = forOthers
		}
	})
	return why
}

func slicesOf(hashes []evidence.Hash) [][]byte {
	out := make([][]byte, len(hashes))
	for i := range hashes {
		out[i] = hashes[i][:]
	}
	return out
}

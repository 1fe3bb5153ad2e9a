package consensus

import (
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/internal/flat"
)

// message is a raft message, with what we add to heartbeats. A decoded one holds
// raft's pointer fields itself, which makes it a single allocation.
type message struct {
	pb.Message
	kind                                         pb.MessageType
	to, from, term, logTerm, index, commit, hint uint64
	reject                                       bool
	note                                         note
}

// note rides on heartbeats and their responses.
type note struct {
	// index is the leader's commit index, or the follower's applied index.
	index uint64
	// position is the follower's at that index.
	position record.Position
	// diverged, from the leader, is where the follower's journal went astray.
	diverged seqRange
}

type seqRange struct{ first, last uint64 }

const (
	// HeaderBytes bounds a message without its entries.
	HeaderBytes = 96
	// entryHeaderBytes bounds what an entry adds to its data.
	entryHeaderBytes = 16
)

func isResponse(t pb.MessageType) bool {
	return t == pb.MsgAppResp || t == pb.MsgHeartbeatResp || t == pb.MsgVoteResp || t == pb.MsgPreVoteResp
}

func isFromLeader(t pb.MessageType) bool {
	return t == pb.MsgApp || t == pb.MsgHeartbeat || t == pb.MsgSnap || t == pb.MsgTimeoutNow
}

func isForPeers(t pb.MessageType) bool {
	return isResponse(t) || isFromLeader(t) || t == pb.MsgVote || t == pb.MsgPreVote
}

func hasNote(t pb.MessageType) bool { return t == pb.MsgHeartbeat || t == pb.MsgHeartbeatResp }

func encode(m *pb.Message, n note) []byte {
	const usualHeader = 64
	size := usualHeader + len(m.Context)
	for _, e := range m.Entries {
		size += entryHeaderBytes + len(e.Data)
	}
	b := append(make([]byte, 0, size), byte(m.GetType()))
	b = flat.AppendWord(flat.AppendWord(b, m.GetTo()), m.GetFrom())
	for _, v := range [...]uint64{m.GetTerm(), m.GetLogTerm(), m.GetIndex(), m.GetCommit(), m.GetRejectHint()} {
		b = flat.AppendUint(b, v)
	}
	b = flat.AppendBytes(flat.AppendBool(b, m.GetReject()), m.Context)
	if hasNote(m.GetType()) {
		for _, v := range [...]uint64{n.index, n.position.Seq, n.position.Hash, n.diverged.first, n.diverged.last} {
			b = flat.AppendUint(b, v)
		}
	}
	for _, e := range m.Entries {
		b = flat.AppendBytes(append(flat.AppendUint(b, e.GetTerm()), byte(e.GetType())), e.Data)
	}
	return b
}

func (m *message) readHeader(r *flat.Reader) {
	m.kind, m.to, m.from = pb.MessageType(r.Byte()), r.Word(), r.Word()
	m.term, m.logTerm, m.index, m.commit, m.hint, m.reject = r.Uint(), r.Uint(), r.Uint(), r.Uint(), r.Uint(), r.Bool()
	if !isForPeers(m.kind) || m.term == 0 {
		r.Fail(fmt.Errorf("a message of type %d and term %d is not for peers", m.kind, m.term))
	}
}

func decode(b []byte) (*message, error) {
	r, m := flat.NewReader(b), new(message)
	m.readHeader(&r)
	m.Type, m.To, m.From, m.Term, m.LogTerm = &m.kind, &m.to, &m.from, &m.term, &m.logTerm
	m.Index, m.Commit, m.RejectHint, m.Reject = &m.index, &m.commit, &m.hint, &m.reject
	m.Context = r.Bytes()
	if hasNote(m.kind) {
		m.note = note{r.Uint(), record.Position{Seq: r.Uint(), Hash: r.Uint()}, seqRange{r.Uint(), r.Uint()}}
	}
	for index := m.index + 1; m.kind == pb.MsgApp && r.Len() > 0; index++ {
		m.Entries = append(m.Entries, newEntry(index, r.Uint(), r.Byte(), r.Bytes()))
	}
	return m, r.Finish()
}

// Promise is something that a node must still know after a power loss, once it
// has told a peer.
type Promise struct {
	Term uint64
	// Vote, unless zero, is the raft id that the node voted for in Term.
	Vote uint64
	// Index, unless zero, is how far its log matches that of Term's leader.
	Index uint64
}

// PromiseIn returns the promise in a message between peers, if it holds one.
func PromiseIn(msg []byte) (Promise, bool) {
	if len(msg) == 0 {
		return Promise{}, false
	}
	if t := pb.MessageType(msg[0]); t != pb.MsgVote && t != pb.MsgVoteResp && t != pb.MsgAppResp {
		return Promise{}, false
	}
	var m message
	r := flat.NewReader(msg)
	m.readHeader(&r)
	switch {
	case r.Err() != nil || m.reject:
		return Promise{}, false
	case m.kind == pb.MsgVote:
		return Promise{Term: m.term, Vote: m.from}, true
	case m.kind == pb.MsgVoteResp:
		return Promise{Term: m.term, Vote: m.to}, true
	}
	return Promise{Term: m.term, Index: m.index}, true
}

// Summarize describes a message between peers in a few words, for a trace.
func Summarize(msg []byte) string {
	m, err := decode(msg)
	if err != nil {
		return "hello"
	}
	text := fmt.Sprintf("%s term %d", m.kind.String()[len("Msg"):], m.term)
	switch {
	case m.reject:
		return text + ", rejected"
	case len(m.Entries) > 0:
		return fmt.Sprintf("%s, entries %d to %d", text, m.index+1, m.index+uint64(len(m.Entries)))
	case m.kind == pb.MsgAppResp || m.kind == pb.MsgSnap:
		return fmt.Sprintf("%s, index %d", text, m.index)
	case m.kind == pb.MsgApp || m.kind == pb.MsgHeartbeat:
		return fmt.Sprintf("%s, commit %d", text, m.commit)
	}
	return text
}

// Enlists reports whether a message comes from a leader that counts the given
// incarnation as a member.
func Enlists(msg []byte, incarnation uint64) bool {
	m, err := decode(msg)
	return err == nil && isFromLeader(m.kind) && m.to>>nodeBits == incarnation
}

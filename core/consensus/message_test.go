package consensus

import (
	"bytes"
	"math"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

func raftMessage(kind pb.MessageType, reject bool, entries ...*pb.Entry) *pb.Message {
	return &pb.Message{
		Type: &kind, To: new(uint64(2)), From: new(uint64(1)), Term: new(uint64(7)), LogTerm: new(uint64(6)),
		Index: new(uint64(40)), Commit: new(uint64(39)), RejectHint: new(uint64(0)), Reject: &reject, Entries: entries,
	}
}

func TestMessagesSurviveEncoding(t *testing.T) {
	for _, sent := range []*pb.Message{
		raftMessage(pb.MsgApp, false, newEntry(41, 7, 0, []byte("a")), newEntry(42, 7, 1, []byte("bc"))),
		raftMessage(pb.MsgAppResp, true),
		raftMessage(pb.MsgHeartbeat, false),
	} {
		got, err := decode(encode(sent, note{index: 9}))
		if err != nil || !proto.Equal(sent, &got.Message) || (got.note.index == 9) != hasNote(sent.GetType()) {
			t.Errorf("sent %v, got %v, %v", sent, got, err)
		}
	}
}

func TestAPeerCannotSendLocalMessages(t *testing.T) {
	for _, kind := range []pb.MessageType{pb.MsgProp, pb.MsgHup, pb.MsgStorageAppendResp, pb.MsgForgetLeader} {
		if _, err := decode(encode(raftMessage(kind, false), note{})); err == nil {
			t.Errorf("%v was accepted", kind)
		}
	}
}

func TestHeaderBytesIsEnough(t *testing.T) {
	m, huge := raftMessage(pb.MsgApp, false), uint64(math.MaxUint64)
	m.Term, m.LogTerm, m.Index, m.Commit, m.RejectHint = &huge, &huge, &huge, &huge, &huge
	if size := len(encode(m, note{})); size > HeaderBytes {
		t.Fatalf("a header can take %d bytes", size)
	}
}

func TestPromiseIn(t *testing.T) {
	for _, c := range []struct {
		message *pb.Message
		want    Promise
	}{
		{raftMessage(pb.MsgVote, false), Promise{Term: 7, Vote: 1}},
		{raftMessage(pb.MsgVoteResp, false), Promise{Term: 7, Vote: 2}},
		{raftMessage(pb.MsgAppResp, false), Promise{Term: 7, Index: 40}},
		{raftMessage(pb.MsgAppResp, true), Promise{}},
		{raftMessage(pb.MsgPreVoteResp, false), Promise{}},
	} {
		if got, ok := PromiseIn(encode(c.message, note{})); got != c.want || ok != (c.want != Promise{}) {
			t.Errorf("%v: got %+v, %v", c.message, got, ok)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(raftMessage(pb.MsgApp, false, newEntry(41, 7, 0, []byte("a"))), note{}))
	f.Add(encode(raftMessage(pb.MsgHeartbeatResp, false), note{index: 3}))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decode(data)
		if err != nil {
			return
		}
		canonical := encode(&m.Message, m.note)
		if again, err := decode(canonical); err != nil || !bytes.Equal(encode(&again.Message, again.note), canonical) {
			t.Fatalf("%x does not survive a second round: %v", data, err)
		}
	})
}

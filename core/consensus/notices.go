package consensus

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/sequencer/sequencer/core/env"
)

// notices holds back the appends without entries, by which raft tells followers
// of each commit. No acknowledgement waits for them, and under load the next
// entry carries the same news, which halves the messages between nodes.
type notices struct {
	held        []*pb.Message // at most one for each follower
	noticeTimer env.Timer
}

const noticeDelay = 2 * time.Millisecond

func (r *Replica) sendAppend(m *pb.Message) {
	idle := len(r.held) == 0
	r.held = slices.DeleteFunc(r.held, func(old *pb.Message) bool { return old.GetTo() == m.GetTo() })
	if len(m.Entries) > 0 {
		if r.send(m); !idle && len(r.held) == 0 {
			r.noticeTimer.Stop()
		}
		return
	}
	if r.held = append(r.held, m); idle {
		r.noticeTimer.Reset(noticeDelay)
	}
}

func (r *Replica) sendNotices() {
	for _, m := range r.held {
		r.send(m)
	}
	r.held = r.held[:0]
}

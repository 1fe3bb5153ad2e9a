// Command bareraft is the least that a simulator of etcd/raft can do: three nodes
// in an event loop, with marshalled messages and storage in memory, and no disks,
// clients, faults or checkers. It prints its totals under the names that "seqsim
// explore --json" uses.
package main

import (
	"container/heap"
	"encoding/json"
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

const (
	runLength = 30 * time.Second
	tick      = 100 * time.Millisecond
	proposals = 300
)

type totals struct {
	Runs       int     `json:"runs"`
	Events     uint64  `json:"events"`
	OpsAcked   uint64  `json:"ops_acked"`
	SimSeconds float64 `json:"sim_seconds"`
}

func main() {
	var t totals
	flag.IntVar(&t.Runs, "runs", 1000, "how many runs of 30 simulated seconds")
	flag.Parse()
	for seed := range t.Runs {
		simulate(uint64(seed), &t)
	}
	check(json.NewEncoder(os.Stdout).Encode(t))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type event struct {
	at   time.Duration
	node *node
	run  func(*node)
}

type agenda []event

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at < a[j].at }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)        { *a = append(*a, e.(event)) }

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

type node struct {
	*raft.RawNode
	storage *raft.MemoryStorage
}

func newNode(id uint64) *node {
	storage := raft.NewMemoryStorage()
	check(storage.ApplySnapshot(&raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(uint64(1)), Term: new(uint64(1)), ConfState: &raftpb.ConfState{Voters: []uint64{1, 2, 3}}}}))
	raw, err := raft.NewRawNode(&raft.Config{ID: id, ElectionTick: 10, HeartbeatTick: 1, Storage: storage, PreVote: true,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 256, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}})
	check(err)
	return &node{raw, storage}
}

func simulate(seed uint64, t *totals) {
	var (
		now     time.Duration
		pending agenda
		beat    func(*node)
	)
	random, nodes, input := rand.New(rand.NewPCG(seed, 0)), []*node{newNode(1), newNode(2), newNode(3)}, make([]byte, 16)
	after := func(d time.Duration, n *node, run func(*node)) { heap.Push(&pending, event{now + d, n, run}) }
	beat = func(n *node) {
		n.Tick()
		after(tick, n, beat)
	}
	for _, n := range nodes {
		after(tick, n, beat)
	}
	after(0, nodes[0], func(n *node) { check(n.Campaign()) })
	for i := range proposals {
		after(tick+time.Duration(i)*(runLength-time.Second)/proposals, nodes[0], func(n *node) { check(n.Propose(input)) })
	}
	for ; now < runLength; t.Events++ {
		e := heap.Pop(&pending).(event)
		now = e.at
		for e.run(e.node); e.node.HasReady(); {
			ready := e.node.Ready()
			if !raft.IsEmptyHardState(ready.HardState) {
				check(e.node.storage.SetHardState(ready.HardState))
			}
			check(e.node.storage.Append(ready.Entries))
			for _, m := range ready.Messages {
				bytes, err := proto.Marshal(m)
				check(err)
				after(time.Duration(200+random.IntN(600))*time.Microsecond, nodes[m.GetTo()-1], func(n *node) {
					received := new(raftpb.Message)
					check(proto.Unmarshal(bytes, received))
					check(n.Step(received))
				})
			}
			for _, entry := range ready.CommittedEntries {
				if e.node == nodes[0] && len(entry.Data) > 0 {
					t.OpsAcked++
				}
			}
			e.node.Advance(ready)
		}
	}
	t.SimSeconds += now.Seconds()
}

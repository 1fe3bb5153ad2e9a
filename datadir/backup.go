package datadir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/core/statefile"
	"github.com/sequencer/sequencer/internal/diskio"
	"github.com/sequencer/sequencer/transport"
	"github.com/sequencer/sequencer/transport/wire"
)

// BackupConfig says what to back up.
type BackupConfig struct {
	// Cluster leads to a node or an input gateway. The data comes from the nodes.
	Cluster transport.Config
	// Patience is how long the job may go without progress. The default is 30 s.
	Patience time.Duration
	// Progress, if set, is told how far the job is.
	Progress func(seq, last uint64)
}

// Backup copies a running cluster's snapshot and journal, with every input that
// was acknowledged before the call. It checks all that it copies, rides out
// failovers, and writes a manifest last, without which Restore refuses.
func Backup(e env.Env, c BackupConfig, done func(Summary, error)) {
	c.Patience = cmp.Or(c.Patience, 30*time.Second)
	b := &backup{BackupConfig: c, target: target{env: e}}
	finish := func(done func(error)) {
		manifest, _ := json.Marshal(b.summary) // strings and numbers cannot fail
		statefile.Save(e, manifestFile, manifest, done)
	}
	diskio.Run(func(err error) { done(b.summary, err) }, b.claim, b.findGoal, b.fetchSnapshot, b.copyJournal, b.sync,
		func(done func(error)) { b.saveSnapshot(b.image, done) }, finish)
}

type backup struct {
	BackupConfig
	target
	summary Summary
	goal    uint64
	image   snapshot.Image
	imageAt record.Position
}

// findGoal learns the members, and the seq that the leader has after that read,
// which is linearizable.
func (b *backup) findGoal(done func(error)) {
	c := transport.NewClient(b.env, b.Cluster)
	var members wire.Membership
	var leader env.Addr
	var ask func()
	ask = func() {
		diskio.Run(func(err error) {
			if err == nil && leader == "" {
				ask() // the lead moved between the questions
				return
			}
			b.Cluster.Seeds = nil
			for _, m := range members.Members {
				b.Cluster.Seeds = append(b.Cluster.Seeds, m.Addr)
			}
			b.Cluster.Cluster = b.summary.Cluster
			c.Close(func() { done(err) })
		}, func(done func(error)) {
			c.Welcome(b.Patience, func(w *wire.Welcome, err error) {
				if err == nil {
					b.summary.Cluster, b.summary.App = w.Cluster, w.App
				}
				done(err)
			})
		}, func(done func(error)) {
			c.Members(b.Patience, func(m wire.Membership, err error) {
				members, leader = m, c.Addr()
				done(err)
			})
		}, func(done func(error)) {
			c.Status(b.Patience, func(s *wire.Status, err error) {
				if err == nil {
					b.goal = s.Journal.Seq
				}
				if err != nil || s.Role != wire.RoleLeader || !s.Ready || c.Addr() != leader {
					leader = ""
				}
				done(err)
			})
		})
	}
	ask()
}

// fetchSnapshot starts afresh on each connection, and leaves a node whose
// snapshot is damaged.
func (b *backup) fetchSnapshot(done func(error)) {
	var link *transport.Link
	var trouble error
	var received, best uint64
	var watchdog env.Timer
	finish := func(err error) {
		watchdog.Stop()
		link.Close()
		done(err)
	}
	watchdog = env.After(b.env, b.Patience, func() { finish(b.stalled("the snapshot", trouble)) })
	ask := func() { _ = link.Send(&wire.ReadSnapshot{ID: 1, Offset: received}) } // Ready or Lost follows a failure
	link = transport.NewLink(b.env, b.Cluster, wire.ServiceJournal, transport.LinkEvents{
		Ready: ask,
		Answer: func(m wire.Message) {
			chunk, ok := m.(*wire.SnapshotChunk)
			if !ok || len(chunk.Data) == 0 {
				refusal, _ := m.(*wire.Refusal)
				link.Reject(cmp.Or(refusal, wire.Refuse(wire.CodeUnavailable, "the node sent no snapshot")))
				return
			}
			if b.image, received = append(b.image, chunk.Data), received+uint64(len(chunk.Data)); received > best {
				best = received
				watchdog.Reset(b.Patience)
			}
			if received < chunk.Size {
				ask()
			} else if contents, err := snapshot.Decode(b.image); err != nil {
				link.Reject(err)
			} else {
				b.imageAt, b.summary.Snapshot = contents.Meta.Journal, contents.Meta.Journal.Seq
				finish(nil)
			}
		},
		Lost: func(cause error, final bool) {
			if b.image, received, trouble = nil, 0, cause; final {
				finish(fmt.Errorf("reading the snapshot: %w", cause))
				return
			}
			link.Connect()
		},
	})
	link.Connect()
}

func (b *backup) stalled(what string, trouble error) error {
	return fmt.Errorf("no more of %s has come for %v: %w", what, b.Patience, cmp.Or(trouble, errors.New("the nodes do not have it")))
}

func (b *backup) copyJournal(done func(error)) {
	b.goal, b.summary.First = max(b.goal, b.imageAt.Seq), 1
	if b.goal == 0 {
		b.begin(1, done)
		return
	}
	follower := transport.NewFollowerFromOldest(b.env, b.Cluster)
	var watchdog env.Timer
	finish := func(err error) {
		watchdog.Stop()
		follower.Close()
		done(err)
	}
	watchdog = env.After(b.env, b.Patience, func() { finish(b.stalled("the journal", follower.Trouble())) })
	var next func(error)
	next = func(err error) {
		if err != nil || b.summary.Last >= b.goal {
			finish(err)
			return
		}
		follower.Next(func(p transport.Page, err error) {
			if err != nil || len(p.Frames) == 0 {
				next(err)
				return
			}
			watchdog.Stop()
			b.keep(p, func(err error) {
				watchdog.Reset(b.Patience)
				next(err)
			})
		})
	}
	next(nil)
}

func (b *backup) keep(p transport.Page, done func(error)) {
	first := record.Frame(p.Frames).Seq()
	if _, _, at := p.Frames.Cut(b.imageAt.Seq); at.Seq == b.imageAt.Seq && at != b.imageAt {
		done(fmt.Errorf("the snapshot and the journal disagree at seq %d: a node has diverged", at.Seq))
		return
	}
	b.summary.Last, b.summary.Hash = p.End.Seq, p.End.Hash
	if b.Progress != nil {
		b.Progress(min(p.End.Seq, b.goal), b.goal)
	}
	write := func(done func(error)) { b.append(p.Frames, p.End, done) }
	switch {
	case b.journal != nil:
		write(done)
	case first > b.imageAt.Seq+1:
		done(errors.New("the journal was trimmed during the backup: take it again"))
	default:
		b.summary.First = first
		diskio.Run(done, func(done func(error)) { b.begin(first, done) }, write)
	}
}

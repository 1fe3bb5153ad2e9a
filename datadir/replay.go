package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/internal/diskio"
)

// ReplayConfig says what to replay.
type ReplayConfig struct {
	Source string
	// Apps has the source's application. If the source does not name one, it has
	// that alone.
	Apps []machine.App
	// Write asks for a journal of what the state machine made, up to and including
	// a divergence.
	Write bool
	// Progress, if set, is told how far the job is.
	Progress func(seq, last uint64)
}

// Replay runs a journal through a fresh state machine: from seq 1, or after a
// trim from the snapshot. If a record comes out differently, the error is a
// *Divergence.
func Replay(e env.Env, c ReplayConfig, done func(Summary, error)) {
	r := newReplay(e, c.Source, c.Apps, c.Progress)
	steps := []diskio.Step{r.open, r.measure, r.snapshotIfTrimmed, r.prepare}
	if c.Write {
		r.target = &target{env: e}
		steps = append(steps, r.target.claim)
	}
	diskio.Run(func(err error) { done(r.Summary, err) }, append(steps, r.run)...)
}

// replay is the part that Replay and Restore share.
type replay struct {
	source
	apps     []machine.App
	progress func(seq, last uint64)
	image    snapshot.Image
	salvage  *salvage          // may be nil
	snapshot snapshot.Contents // zero, unless one was found
	unusable error             // why none was
	replayer *Replayer
	target   *target // may be nil
}

func newReplay(e env.Env, dir string, apps []machine.App, progress func(seq, last uint64)) *replay {
	return &replay{source: source{disk: e.Disk(), dir: dir}, apps: apps, progress: progress}
}

func (r *replay) loadSnapshot(done func(error)) {
	snapshot.Peek(r.disk, path.Join(r.dir, node.SnapshotDir), func(image snapshot.Image, err error) {
		if r.unusable = errors.New("there is no snapshot"); image != nil {
			r.image = image
			r.snapshot, r.unusable = snapshot.Decode(image)
		}
		if image != nil && !errors.Is(r.unusable, snapshot.ErrDamaged) {
			err = r.unusable
		}
		done(err)
	})
}

func (r *replay) snapshotIfTrimmed(done func(error)) {
	if r.First <= 1 {
		done(nil)
		return
	}
	diskio.Run(done, r.loadSnapshot, r.measure) // a running node may have moved on
}

// prepare starts from the snapshot, if one was loaded and it lies in the journal.
func (r *replay) prepare(done func(error)) {
	app, err := r.app(r.apps)
	if err != nil {
		done(err)
		return
	}
	r.replayer, r.Snapshot = NewReplayer(app), 0
	switch seq := r.snapshot.Meta.Journal.Seq; {
	case seq > 0 && seq+1 >= r.First && seq <= r.Last:
		r.Snapshot, err = seq, r.replayer.resume(r.snapshot, r.First)
	case r.First > 1:
		err = fmt.Errorf("the journal has been trimmed to seq %d, and no state is known to start from: %w",
			r.First, cmp.Or(r.unusable, fmt.Errorf("the snapshot is at seq %d", seq)))
	}
	done(err)
}

func (r *replay) run(done func(error)) {
	var verdict error
	replayAll := func(done func(error)) {
		finish := func(err error) {
			if end := r.replayer.at; err == nil && r.Hash != 0 && r.Hash != end.Hash {
				err = fmt.Errorf("the journal at seq %d is not the one that was backed up", end.Seq)
			}
			r.Hash = r.replayer.at.Hash
			if _, diverged := errors.AsType[*Divergence](err); diverged {
				verdict, err = err, nil
			}
			done(err)
		}
		r.pages(r.First, r.Last, r.page, func(err error) { r.extend(err, finish) })
	}
	steps := []diskio.Step{replayAll}
	if r.target != nil {
		steps = []diskio.Step{func(done func(error)) { r.target.begin(r.First, done) }, replayAll, r.target.sync}
	}
	diskio.Run(func(err error) { done(cmp.Or(verdict, err)) }, steps...)
}

func (r *replay) page(frames record.Frames, next func(error)) {
	replayed, failed := r.replayer.Apply(frames)
	if r.progress != nil {
		r.progress(min(r.replayer.at.Seq, r.Last), r.Last)
	}
	if r.target == nil {
		next(failed)
		return
	}
	r.target.append(replayed, r.replayer.at, func(err error) { next(cmp.Or(failed, err)) })
}

package node

import (
	"cmp"
	"fmt"
	"io"

	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/core/session"
	"github.com/sequencer/sequencer/core/snapshot"
	"github.com/sequencer/sequencer/core/wal"
	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/transport/wire"
)

// state is what the log's entries change, the same on every replica.
type state struct {
	genesis    uint64 // drawn when the cluster was founded
	runner     *machine.Runner
	sessions   *session.Table
	position   record.Position
	trimBefore uint64
}

func newState(app machine.App) *state {
	return &state{runner: machine.NewRunner(app.New()), sessions: session.New()}
}

// now is the replicated time. After a restore only the runner knows it.
func (s *state) now() record.Time { return max(s.sessions.Now(), s.runner.Time()) }

// stored is a state as a snapshot holds it. A restored one has no place in a log
// yet, and no members.
type stored struct {
	state   *state
	at      wal.Mark
	members wire.Membership
	size    int
}

// encode captures a state now, and encodes it away from the loop.
func (n *Node) encode(s *stored, done func(snapshot.Image)) {
	meta := snapshot.Meta{
		Index: s.at.Index, Term: s.at.Term, Journal: s.state.position,
		Members: s.members.Append(flat.AppendWord(nil, s.state.genesis)),
	}
	trimBefore, sessions, writeMachine := s.state.trimBefore, s.state.sessions.Snapshot(), s.state.runner.Snapshot()
	writeSessions := func(w io.Writer) error {
		_, err := w.Write(append(flat.AppendWord(nil, trimBefore), sessions()...))
		return err
	}
	var image snapshot.Image
	var err error
	n.env.Offload(
		func() { image, err = snapshot.Encode(meta, writeSessions, writeMachine) },
		func() { n.orFail("encoding a snapshot", func() { done(image) })(err) },
	)
}

// decode builds a new state from a snapshot, away from the loop.
func (n *Node) decode(image snapshot.Image, done func(*stored, error)) {
	var s *stored
	var err error
	app := n.config.App
	n.env.Offload(func() { s, err = decodeImage(app, image) }, func() { done(s, err) })
}

func decodeImage(app machine.App, image snapshot.Image) (*stored, error) {
	contents, err := snapshot.Decode(image)
	if err != nil {
		return nil, err
	}
	s := &stored{state: newState(app), size: int(image.Size())}
	s.state.position = contents.Meta.Journal
	if err := s.state.runner.Restore(contents.Machine); err != nil {
		return nil, fmt.Errorf("application %q cannot restore it: %w", app.Name, err)
	}
	if len(contents.Meta.Members) == 0 {
		return s, nil
	}
	s.at = wal.Mark{Index: contents.Meta.Index, Term: contents.Meta.Term}
	table, readErr := io.ReadAll(contents.Sessions)
	cluster, sessions := flat.NewReader(contents.Meta.Members), flat.NewReader(table)
	s.state.genesis, s.state.trimBefore = cluster.Word(), sessions.Word()
	var membersErr, sessionsErr error
	s.members, membersErr = wire.DecodeMembership(cluster.Rest())
	s.state.sessions, sessionsErr = session.Restore(sessions.Rest())
	return s, cmp.Or(readErr, membersErr, sessionsErr)
}

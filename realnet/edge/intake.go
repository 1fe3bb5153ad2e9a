package edge

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/sequencer/sequencer/transport/api"
)

const (
	// maxIntake bounds the large bodies and WebSocket messages that a host holds.
	maxIntake = 128 << 20
	// smallBody is how much of each is not counted, so that large ones cannot keep
	// the usual ones out.
	smallBody = 16 << 10
)

var errIntakeFull = errors.New("this gateway is receiving too many large requests")

// An intake counts the bytes of requests as they arrive, before a gateway can.
type intake struct {
	limit int64
	held  atomic.Int64
}

// A share is one request's part of an intake, and reads that request.
type share struct {
	intake *intake
	from   io.Reader
	read   int64
	// onLarge, if set, is called once the request has to be counted.
	onLarge func()
}

func (s *share) counted() int64 { return max(s.read-smallBody, 0) }

func (s *share) Read(b []byte) (int, error) {
	n, err := s.from.Read(b)
	before := s.counted()
	s.read += int64(n)
	more := s.counted() - before
	if more == 0 {
		return n, err
	}
	if before == 0 && s.onLarge != nil {
		s.onLarge()
	}
	if s.intake.held.Add(more) > s.intake.limit {
		s.release() // at once, so that the others can finish
		return n, errIntakeFull
	}
	return n, err
}

func (s *share) release() {
	if counted := s.counted(); counted > 0 {
		s.intake.held.Add(-counted)
	}
	s.read = 0
}

func intakeFull() *api.Error { return api.Errorf(api.Code_CODE_OVERLOADED, "%v", errIntakeFull) }

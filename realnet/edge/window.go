package edge

import (
	"context"
	"sync"

	"github.com/sequencer/sequencer/transport/api"
)

// A window keeps a submit stream within what the API allows. While it is full
// the socket is not read, so a fast client waits rather than being refused.
type window struct {
	mu              sync.Mutex
	messages        []unanswered // oldest first
	requests, bytes int
	room            chan struct{}
}

type unanswered struct{ requests, bytes int }

func newWindow() *window { return &window{room: make(chan struct{}, 1)} }

// enter waits for room for a message, unless ctx ends first.
func (w *window) enter(ctx context.Context, msg []byte) error {
	m := unanswered{api.RequestsIn(msg), len(msg)}
	for m.requests > 0 && !w.tryEnter(m) {
		select {
		case <-w.room:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (w *window) tryEnter(m unanswered) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.requests >= api.StreamWindowRequests || w.bytes >= api.StreamWindowBytes {
		return false
	}
	w.messages = append(w.messages, m)
	w.requests += m.requests
	w.bytes += m.bytes
	return true
}

// answer takes the oldest requests out of the window.
func (w *window) answer(count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for count > 0 && len(w.messages) > 0 {
		oldest := &w.messages[0]
		n := min(count, oldest.requests)
		count -= n
		w.requests -= n
		if oldest.requests -= n; oldest.requests == 0 {
			w.bytes -= oldest.bytes
			w.messages = w.messages[1:]
		}
	}
	select {
	case w.room <- struct{}{}:
	default:
	}
}

// send passes a further message of a submit stream to the gateway.
func (c call) send(ctx context.Context, w *window, msg []byte) error {
	if err := w.enter(ctx, msg); err != nil {
		return err
	}
	return c.pipe.Send(ctx, msg)
}

// finish has the gateway end a submit stream once it has answered everything.
func (c call) finish(ctx context.Context) {
	_ = c.pipe.Send(ctx, api.Encode(&api.SubmitStreamRequest{Last: true})) // or it has ended already
}

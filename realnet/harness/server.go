package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/core/journal"
	"github.com/sequencer/sequencer/core/node"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/wire"
)

// probeTimeout keeps a paused process from holding up a look at the others.
const probeTimeout = time.Second

// A Server is a process of a Cluster.
type Server struct {
	*Process
	ID      wire.NodeID // zero for a gateway
	Addr    string
	DataDir string
}

// Status asks a node for its own view, once.
func (s *Server) Status(ctx context.Context) (*wire.Status, error) {
	if !s.Running() {
		return nil, fmt.Errorf("%s is down", s.Name)
	}
	c, err := client.New(s.Addr, client.Options{})
	if err != nil {
		return nil, err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return c.StatusOf(ctx, s.Addr)
}

// Journal reads a node's journal from its disk, whether or not it is running.
func (s *Server) Journal() (record.Frames, error) {
	dir := filepath.Join(s.DataDir, node.JournalDir)
	files, err := os.ReadDir(dir)
	var frames record.Frames
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".seg" {
			continue
		}
		segment, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		frames = append(frames, journal.SegmentFrames(segment)...)
	}
	return frames, err
}

// URL is the address of one of the server's HTTP routes.
func (s *Server) URL(path string) string { return "http://" + s.Addr + path }

// WaitReady waits until /readyz says so. It fails at once if the process exits.
func (s *Server) WaitReady(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return Poll(ctx, func() error {
		if !s.Running() {
			cancel(fmt.Errorf("%s has exited, and its log ends:\n%s", s.Name, s.logTail()))
		}
		return s.checkReady(ctx)
	})
}

func (s *Server) checkReady(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL("/readyz"), nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s is not ready: %s", s.Name, body)
	}
	return err
}

// Package console is the page at the root of every server: members, leader, lag,
// throughput, the newest records, and a proof check that runs in the browser. It
// reads the cluster through the SDK, and changes nothing. It may import the SDK,
// what the SDK imports, and package monitor.
package console

import (
	"context"
	"embed"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/cmd/nodecmd/internal/monitor"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/realnet"
	"github.com/sequencer/sequencer/transport/wire"
)

//go:embed page
var page embed.FS

const (
	callTimeout  = time.Second
	shownRecords = 12
	shownBytes   = 160
)

// Config says what the console shows.
type Config struct {
	Cluster, App string
	Client       *client.Client
	// SignerKey is the public key of the host's signer, if it has one.
	SignerKey string
}

// Register adds the console to a host. The page is open to all, and its data
// takes the same credentials as anywhere else.
func Register(h *realnet.Host, c Config) {
	for route, name := range map[string]string{
		"/{$}": "index.html", "/console/style.css": "style.css", "/console/main.js": "main.js", "/console/proof.js": "proof.js",
	} {
		h.Handle("GET "+route, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'")
			http.ServeFileFS(w, r, page, "page/"+name)
		}))
	}
	serveJSON(h, "/console/cluster", "", c.cluster)
	serveJSON(h, "/console/records", wire.RightJournal, c.records)
}

func serveJSON[T any](h *realnet.Host, path string, right env.Right, get func(context.Context) (T, error)) {
	h.Handle("GET "+path, monitor.Restrict(h, right, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 3*callTimeout)
		defer cancel()
		value, err := get(ctx)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(value) // the client may be gone
	})))
}

type clusterView struct {
	Cluster   string       `json:"cluster"`
	App       string       `json:"app"`
	SignerKey string       `json:"signer_key"`
	Members   []memberView `json:"members"`
}

type memberView struct {
	ID      wire.NodeID `json:"id"`
	Addr    env.Addr    `json:"addr"`
	Role    string      `json:"role"`
	Term    uint64      `json:"term"`
	Seq     uint64      `json:"seq"`
	Ready   bool        `json:"ready"`
	Problem string      `json:"problem"`
}

// cluster asks each member for itself, so it works without a leader too.
func (c Config) cluster(ctx context.Context) (clusterView, error) {
	first, err := c.Client.Status(ctx)
	if err != nil {
		return clusterView{}, err
	}
	view := clusterView{c.Cluster, c.App, c.SignerKey, make([]memberView, len(first.Membership.Members))}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for i, m := range first.Membership.Members {
		asking.Go(func() {
			if s, err := c.Client.StatusOf(ctx, string(m.Addr)); err != nil {
				view.Members[i] = memberView{ID: m.ID, Addr: m.Addr, Role: "unreachable", Problem: err.Error()}
			} else {
				view.Members[i] = memberView{m.ID, m.Addr, s.Role.String(), s.Term, s.Journal.Seq, s.Ready, s.Problem}
			}
		})
	}
	asking.Wait()
	return view, nil
}

type recordView struct {
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Client  string    `json:"client"`
	Input   string    `json:"input"`
	Outputs []string  `json:"outputs"`
}

func (c Config) records(ctx context.Context) ([]recordView, error) {
	views := []recordView{}
	first, last, err := c.Client.Bounds(ctx)
	if err != nil || last == 0 {
		return views, err
	}
	for r, err := range c.Client.Records(ctx, max(first, last+1-min(last, shownRecords))) {
		if err != nil {
			return nil, err
		}
		view := recordView{r.Seq, r.Time.UTC(), r.Kind.String(), r.Client, excerpt(r.Input), []string{}}
		for _, output := range r.Outputs[:min(len(r.Outputs), 3)] {
			view.Outputs = append(view.Outputs, excerpt(output.Data))
		}
		if views = append(views, view); r.Seq >= last {
			break
		}
	}
	return views, nil
}

func excerpt(data []byte) string {
	text := string(data[:min(len(data), shownBytes)])
	if !utf8.Valid(data) {
		text = "0x" + hex.EncodeToString([]byte(text))
	}
	if len(data) > shownBytes {
		text += "…"
	}
	return text
}

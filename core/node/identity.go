package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/sequencer/sequencer/core/consensus"
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/statefile"
	"github.com/sequencer/sequencer/transport/wire"
)

// ErrNotOurs says that a data directory belongs to another cluster, node or
// application. Starting again does not help.
var ErrNotOurs = errors.New("the data directory is not this node's")

// identity says whose a data directory is.
type identity struct {
	Cluster string      `json:"cluster"`
	Node    wire.NodeID `json:"node"`
	App     string      `json:"app"`
	// Incarnation is the name under which the WAL's promises were made. Zero on
	// disk says that the WAL is being discarded.
	Incarnation uint64 `json:"incarnation"`
	// Rejoined says that an earlier incarnation was damaged. The cluster exists,
	// then, and must not be founded again.
	Rejoined bool `json:"rejoined,omitempty"`
	// Restored says that no node has used the directory yet. It has no Node.
	Restored bool `json:"restored,omitempty"`
}

// MarkRestored begins a restored directory at the root of the disk, and binds it
// to a cluster. A journal and then a snapshot without members complete it.
func MarkRestored(e env.Env, cluster, app string, done func(error)) {
	identity{Cluster: cluster, App: app, Restored: true}.save(e, done)
}

// ReadOwner tells whose a data directory is, and changes nothing in it.
func ReadOwner(d env.Disk, dir string, done func(cluster, app string, err error)) {
	statefile.Peek(d, path.Join(dir, IdentityFile), func(data []byte, err error) {
		var id identity
		if err == nil {
			err = json.Unmarshal(data, &id)
		}
		done(id.Cluster, id.App, err)
	})
}

func (id identity) save(e env.Env, done func(error)) {
	data, _ := json.Marshal(id) // strings and numbers cannot fail
	statefile.Save(e, IdentityFile, data, done)
}

func (n *Node) newIdentity() identity {
	return identity{
		Cluster: n.config.Cluster, Node: n.config.ID, App: n.config.App.Name,
		Incarnation: 1 + n.env.Rand().Uint64N(consensus.MaxIncarnation),
	}
}

func (c Config) parseIdentity(data []byte) (id identity, err error) {
	if err := json.Unmarshal(data, &id); err != nil {
		return id, fmt.Errorf("%s: %w", IdentityFile, err)
	}
	switch {
	case id.Cluster != c.Cluster:
		err = fmt.Errorf("%w: it belongs to cluster %q, not %q", ErrNotOurs, id.Cluster, c.Cluster)
	case id.Node != c.ID && !id.Restored:
		err = fmt.Errorf("%w: it belongs to node %d, not %d", ErrNotOurs, id.Node, c.ID)
	case id.App != c.App.Name:
		err = fmt.Errorf("%w: it holds application %q, not %q", ErrNotOurs, id.App, c.App.Name)
	}
	return id, err
}

func (n *Node) saveIdentity(id identity, next func()) {
	id.save(n.env, n.orFail("saving the identity", next))
}

// orFail returns a disk callback that goes on with next, or stops the node.
func (n *Node) orFail(doing string, next func()) func(error) {
	return func(err error) {
		if err != nil {
			n.fail(fmt.Errorf("%s: %w", doing, err))
			return
		}
		next()
	}
}

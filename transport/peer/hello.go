package peer

import (
	"errors"
	"fmt"

	"github.com/sequencer/sequencer/internal/flat"
	"github.com/sequencer/sequencer/transport/wire"
)

// Card is what a node says of itself when a connection opens.
type Card struct {
	Cluster     string
	App         string
	Node        wire.NodeID
	Incarnation uint64
	// Genesis tells apart clusters that were founded under one name. It is zero
	// on a node that has no state yet.
	Genesis uint64
	// Founding is nonzero on a node that has never held state and waits for its
	// cluster to be founded. It is a digest of the founders' ids.
	Founding uint64
}

// helloMark starts a hello, and no message of the mesh's owner.
const helloMark = 0

func (c Card) hello() []byte {
	b := flat.AppendUint([]byte{helloMark}, wire.Version)
	b = flat.AppendUint(flat.AppendBytes(flat.AppendBytes(b, c.Cluster), c.App), c.Node)
	return flat.AppendUint(flat.AppendUint(flat.AppendUint(b, c.Incarnation), c.Genesis), c.Founding)
}

func parseHello(msg []byte) (Card, error) {
	r := flat.NewReader(msg)
	if r.Byte() != helloMark {
		return Card{}, errors.New("it did not start with a hello")
	}
	if v := r.Uint(); v != wire.Version {
		return Card{}, fmt.Errorf("it speaks protocol version %d, not %d", v, wire.Version)
	}
	c := Card{r.Text(), r.Text(), wire.NodeID(r.Uint()), r.Uint(), r.Uint(), r.Uint()}
	return c, r.Finish()
}

// greet parses another node's hello, and checks that the two belong together.
func (c Card) greet(msg []byte) (Card, error) {
	other, err := parseHello(msg)
	switch {
	case err != nil:
	case other.Cluster != c.Cluster:
		err = fmt.Errorf("it belongs to cluster %q, not %q", other.Cluster, c.Cluster)
	case other.App != c.App:
		err = fmt.Errorf("it runs application %q, not %q", other.App, c.App)
	case other.Node == c.Node || other.Node == 0 || other.Node > wire.MaxNodeID:
		err = fmt.Errorf("it claims node id %d", other.Node)
	case other.Genesis != 0 && c.Genesis != 0 && other.Genesis != c.Genesis:
		err = fmt.Errorf("node %d belongs to another cluster that is also named %q", other.Node, c.Cluster)
	}
	return other, err
}

// Package proxy stands between real processes, with a TCP proxy on each link, so
// that links can be cut without privileges. It imports only sim/fault.
package proxy

import (
	"errors"
	"io"
	"net"
	"sync"

	"github.com/sequencer/sequencer/sim/fault"
)

// A Network is the proxies of some links. It is safe for concurrent use.
//
// A cut stops the bytes that go one way between two processes, whichever of them
// dialled, and tells neither. Every other connection has them held back until
// the cut heals, as TCP does by resending. The rest have them swallowed, and are
// reset when it heals, as when a firewall has forgotten them.
type Network struct {
	mu       sync.Mutex
	changed  sync.Cond // a cut has healed, or the network has closed
	entries  []*entry
	cuts     map[fault.Link]int
	sockets  map[*net.TCPConn]bool
	accepted int
	closed   bool
	workers  sync.WaitGroup
}

// An entry is where one process connects to reach another.
type entry struct {
	link         fault.Link
	addr, target string
	listener     net.Listener // nil while it refuses
}

// New returns a network with no links.
func New() *Network {
	n := &Network{cuts: map[fault.Link]int{}, sockets: map[*net.TCPConn]bool{}}
	n.changed.L = &n.mu
	return n
}

// Add listens at addr for link.From, and connects it to link.To at target.
func (n *Network) Add(link fault.Link, addr, target string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	e := &entry{link: link, addr: addr, target: target}
	n.entries = append(n.entries, e)
	return n.listen(e)
}

func (n *Network) listen(e *entry) error {
	l, err := net.Listen("tcp", e.addr)
	if err != nil {
		return err
	}
	e.listener = l
	n.workers.Go(func() {
		for {
			near, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				n.workers.Go(func() { n.carry(e, near.(*net.TCPConn)) })
			}
		}
	})
	return nil
}

// Refuse makes new connections to a process fail as they would without a proxy
// while it is down, until the returned function is called.
func (n *Network) Refuse(process string) (admit func() error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var closed []*entry
	for _, e := range n.entries {
		if e.link.To == process && e.listener != nil {
			e.listener.Close()
			e.listener, closed = nil, append(closed, e)
		}
	}
	return func() (err error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, e := range closed {
			err = errors.Join(err, n.listen(e))
		}
		return err
	}
}

// Cut stops a link until heal is called. Cuts of one link add up.
func (n *Network) Cut(link fault.Link) (heal func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[link]++
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.cuts[link]--
		n.changed.Broadcast()
	}
}

func (n *Network) isCut(link fault.Link) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts[link] > 0
}

func (n *Network) awaitHeal(link fault.Link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.cuts[link] > 0 && !n.closed {
		n.changed.Wait()
	}
}

// track has Close end a socket.
func (n *Network) track(socket *net.TCPConn) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.sockets[socket] = true; n.closed {
		socket.Close()
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		socket.Close()
		delete(n.sockets, socket)
	}
}

func (n *Network) carry(e *entry, near *net.TCPConn) {
	defer n.track(near)()
	n.mu.Lock()
	n.accepted++
	swallows := n.accepted%2 == 0
	n.mu.Unlock()

	n.awaitHeal(e.link)
	dialled, err := net.Dial("tcp", e.target)
	if err != nil {
		reset(near)
		return
	}
	far := dialled.(*net.TCPConn)
	defer n.track(far)()
	var back sync.WaitGroup
	back.Go(func() { n.pump(fault.Link{From: e.link.To, To: e.link.From}, far, near, swallows) })
	n.pump(e.link, near, far, swallows)
	back.Wait()
}

// pump copies one direction of a connection, and then passes on its end.
func (n *Network) pump(link fault.Link, from, to *net.TCPConn, swallows bool) {
	buffer := make([]byte, 32<<10)
	for {
		size, err := from.Read(buffer)
		if swallows && n.isCut(link) {
			n.workers.Go(func() { _, _ = io.Copy(io.Discard, from) }) // it ends with the reset
			err, size = net.ErrClosed, 0
		}
		n.awaitHeal(link)
		if size > 0 {
			if _, err := to.Write(buffer[:size]); err != nil {
				return // the other pump hears of it too, and passes it on
			}
		}
		if errors.Is(err, io.EOF) {
			_ = to.CloseWrite() // likewise
			return
		}
		if err != nil {
			reset(from)
			reset(to)
			return
		}
	}
}

func reset(socket *net.TCPConn) {
	_ = socket.SetLinger(0) // it fails only if the socket is closed already
	socket.Close()
}

// Close ends every proxy and connection, and waits for that.
func (n *Network) Close() {
	n.mu.Lock()
	n.closed = true
	for _, e := range n.entries {
		if e.listener != nil {
			e.listener.Close()
		}
	}
	for socket := range n.sockets {
		socket.Close()
	}
	n.changed.Broadcast()
	n.mu.Unlock()
	n.workers.Wait()
}

package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sequencer/sequencer/sim/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var link = fault.Link{From: "a", To: "b"}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

// linked returns a network with one link, its proxy's address, and a function
// that makes a connection through it.
func linked(t *testing.T) (n *Network, addr string, connect func() (a, b net.Conn)) {
	server, reserved := listen(t), listen(t)
	n, addr = New(), reserved.Addr().String()
	t.Cleanup(n.Close)
	reserved.Close()
	if err := n.Add(link, addr, server.Addr().String()); err != nil {
		t.Fatal(err)
	}
	return n, addr, func() (a, b net.Conn) {
		a, err := net.Dial("tcp", addr)
		if err == nil {
			b, err = server.Accept()
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { a.Close(); b.Close() })
		return a, b
	}
}

func send(t *testing.T, c net.Conn) {
	if _, err := c.Write([]byte{1}); err != nil {
		t.Fatal(err)
	}
}

func receive(c net.Conn, patience time.Duration) error {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	_, err := c.Read(make([]byte, 1))
	return err
}

func TestCutIsSilentAndOneWay(t *testing.T) {
	n, _, connect := linked(t)
	for _, swallowed := range []bool{false, true} {
		a, b := connect()
		heal := n.Cut(link)
		send(t, a)
		send(t, b)
		if err := receive(a, time.Minute); err != nil {
			t.Fatalf("the other direction: %v", err)
		}
		if err := receive(b, 300*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("across the cut came %v", err)
		}
		heal()
		if err := receive(b, time.Minute); (err != nil) != swallowed || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("swallowed %t, and after the cut came %v", swallowed, err)
		}
	}
}

func TestCloseWaitsBehindACut(t *testing.T) {
	n, _, connect := linked(t)
	a, b := connect()
	heal := n.Cut(fault.Link{From: link.To, To: link.From})
	b.Close()
	if err := receive(a, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("across the cut came %v", err)
	}
	heal()
	if err := receive(a, time.Minute); !errors.Is(err, io.EOF) {
		t.Errorf("after the cut came %v", err)
	}
}

func TestRefuse(t *testing.T) {
	n, addr, connect := linked(t)
	admit := n.Refuse(link.To)
	if c, err := net.Dial("tcp", addr); err == nil {
		c.Close()
		t.Fatal("a process that is down took a connection")
	}
	if err := admit(); err != nil {
		t.Fatal(err)
	}
	a, b := connect()
	if send(t, a); receive(b, time.Minute) != nil {
		t.Error("nothing arrives after the restart")
	}
}

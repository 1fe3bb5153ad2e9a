package env

import "testing"

// narrowConn takes as many messages as it has room for.
type narrowConn struct {
	Conn
	room int
	sent string
}

func (c *narrowConn) Send(msg []byte) error {
	if c.room == 0 {
		return ErrBufferFull
	}
	c.room--
	c.sent += string(msg)
	return nil
}

func TestBacklogKeepsOrder(t *testing.T) {
	var b Backlog
	c := new(narrowConn)
	for i, room := range []int{1, 0, 1} { // the third would fit, but must not overtake
		if c.room = room; b.Send(c, []byte{byte('a' + i)}) != nil {
			t.Fatal("Send failed")
		}
	}
	if b.Flush(c); c.sent != "ab" || b.Bytes() == 0 {
		t.Errorf("sent %q, holding %d bytes", c.sent, b.Bytes())
	}
	c.room = 2
	if b.Flush(c); c.sent != "abc" || !b.Empty() || b.Bytes() != 0 {
		t.Errorf("sent %q, holding %d bytes", c.sent, b.Bytes())
	}
}

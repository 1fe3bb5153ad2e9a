package edge_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/internal/must"
)

func TestLargeBodiesShareOneBound(t *testing.T) {
	s := newStack(t, stackConfig{intake: 100 << 10})
	large := "a,," + strings.Repeat("x", 80<<10)
	s.post(large, large, large)
	socket := s.socket("/v1/submit")
	s.write(socket, large, large)
	s.read(socket)
	s.read(socket)

	answers := func(status int) bool {
		response, _ := s.do("POST /v1/submit", large)
		return response.StatusCode == status
	}
	var stalled net.Conn
	s.poll("a refusal", func() bool {
		if stalled != nil {
			stalled.Close() // it may have been the one refused
		}
		stalled = must.Get(net.Dial("tcp", s.addr))
		must.Get(fmt.Fprintf(stalled, "POST /v1/submit HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(large)+1, large))
		s.post("a,,small")
		answers(http.StatusTooManyRequests) // this one may meet the stalled body halfway
		return answers(http.StatusTooManyRequests)
	})
	s.post("a,,small")
	if s.write(socket, large); !strings.HasPrefix(closing(socket), "4429 ") {
		t.Error("the socket was not closed as overloaded")
	}
	stalled.Close()
	s.poll("room", func() bool { return answers(http.StatusOK) })
}

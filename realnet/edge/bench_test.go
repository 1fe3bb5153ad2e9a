package edge_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/transport/api"
)

// BenchmarkSubmit sends 128-byte inputs each way there is. Client, gateways and
// one node share the process, so it compares the ways and no more.
func BenchmarkSubmit(b *testing.B) {
	body := strings.Repeat("x", 128)
	const callers = 64
	run := func(name string, submitAll func(*testing.B, *stack)) {
		b.Run(name, func(b *testing.B) {
			s := newStack(b, stackConfig{app: log.App()})
			s.post(body)
			b.ReportAllocs()
			b.SetParallelism(max(1, callers/runtime.GOMAXPROCS(0)))
			b.ResetTimer()
			submitAll(b, s)
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "inputs/s")
		})
	}
	run("HTTP", func(b *testing.B, s *stack) {
		request := fmt.Sprintf("POST /v1/submit HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", s.addr, len(body), body)
		b.RunParallel(func(pb *testing.PB) {
			conn := must.Get(net.Dial("tcp", s.addr))
			defer conn.Close()
			for responses := bufio.NewReader(conn); pb.Next(); {
				must.Get(io.WriteString(conn, request))
				response := must.Get(http.ReadResponse(responses, nil))
				if must.Get(io.Copy(io.Discard, response.Body)); response.StatusCode != http.StatusOK {
					b.Error(response.Status)
				}
			}
		})
	})
	run("unary", func(b *testing.B, s *stack) {
		inputs, r := api.NewInputsClient(s.grpc()), request(body)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				must.Get(inputs.Submit(s.ctx, r))
			}
		})
	})
	for _, each := range []int{1, 256} {
		run(fmt.Sprint("stream-of-", each), func(b *testing.B, s *stack) {
			stream := must.Get(api.NewInputsClient(s.grpc()).SubmitStream(s.ctx))
			requests := slices.Repeat([]*api.SubmitRequest{request(body)}, each)
			go func() {
				for left := b.N; left > 0 && stream.Send(&api.SubmitStreamRequest{Requests: requests[:min(left, each)]}) == nil; {
					left -= each
				}
			}()
			for left := b.N; left > 0; {
				for _, r := range must.Get(stream.Recv()).Responses {
					if left--; r.Error != nil {
						b.Fatal(r.Error)
					}
				}
			}
		})
	}
	run("WebSocket", func(b *testing.B, s *stack) {
		conn, message := s.socket("/v1/submit"), []byte(body)
		go func() {
			for left := b.N; left > 0 && conn.WriteMessage(websocket.TextMessage, message) == nil; {
				left--
			}
		}()
		for range b.N {
			if answer := s.read(conn); !strings.HasPrefix(answer, `{"seq"`) {
				b.Fatal(answer)
			}
		}
	})
}

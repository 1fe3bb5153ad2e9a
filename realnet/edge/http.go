package edge

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/transport/api"
)

const (
	// maxBody bounds a body or a WebSocket message. It has room for the largest
	// request in base64; the gateway holds the inputs themselves to their limit.
	maxBody = 5 << 20
	// maxDiscard is how much more is read of a body that is too large. A client
	// that is cut off while it sends sees a reset, and not the reason.
	maxDiscard = 64 << 20
	// bodyTimeout is how long a client has to send a body.
	bodyTimeout = time.Minute

	keyHeader = "Idempotency-Key"
	seqHeader = "Sequencer-Seq"
)

// exchange is an HTTP request of a known caller.
type exchange struct {
	*params
	w      http.ResponseWriter
	r      *http.Request
	caller env.Identity
	share  *share // of the body
}

func (s *server) registerHTTP() {
	s.route("/v1/submit", s.submit, http.MethodPost, http.MethodGet)
	s.route("/v1/query", s.query, http.MethodPost)
	s.route("/v1/records", s.records, http.MethodGet)
	s.route("/v1/proof/{seq}", s.proof, http.MethodGet)
	s.route("/v1/checkpoint", s.checkpoint, http.MethodGet)
	s.route("/v1/topics/{topic...}", s.subscribe, http.MethodGet)
	s.host.Handle("/v1/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		writeError(w, http.StatusNotFound, api.Errorf(api.Code_CODE_NOT_FOUND,
			"no route %q: under /v1/ are submit, query, records, proof/{seq}, checkpoint and topics/{topic}", r.URL.Path))
	}))
}

// route serves a path. serve returns an error only if it has written nothing.
func (s *server) route(path string, serve func(exchange) *api.Error, methods ...string) {
	s.host.Handle(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.host.RequestCaller(r)
		switch {
		case err != nil:
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, http.StatusUnauthorized, api.Errorf(api.Code_CODE_DENIED, "%v", err))
		case !slices.Contains(methods, r.Method):
			w.Header().Set("Allow", strings.Join(methods, ", "))
			writeError(w, http.StatusMethodNotAllowed, invalid("%s takes %s, not %s", path, methods[0], r.Method))
		default:
			body := &share{intake: &s.intake, from: r.Body}
			defer body.release()
			if failure := serve(exchange{parseParams(r.URL.RawQuery), w, r, caller, body}); failure != nil {
				status, _ := statusOf(failure.Code)
				writeError(w, status, failure)
			}
		}
	}))
}

func writeError(w http.ResponseWriter, status int, failure *api.Error) {
	if failure.Retryable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(marshalError(failure), '\n')) // the client may be gone
}

// reply never lets an application's bytes pass for a page.
func (x exchange) reply(seq uint64, body []byte) {
	contentType := "application/octet-stream"
	if json.Valid(body) {
		contentType = "application/json"
	}
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set(seqHeader, strconv.FormatUint(seq, 10))
	_, _ = x.w.Write(body) // the client may be gone
}

// body reads the body as it is, whatever its Content-Type: curl calls all a form.
func (x exchange) body() ([]byte, *api.Error) {
	if encoding := x.r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, invalid("Content-Encoding %q is not supported: send the body as it is", encoding)
	}
	if x.r.ContentLength > maxBody && x.r.Header.Get("Expect") != "" {
		return nil, bodyTooLarge() // the client is waiting to hear whether to send it
	}
	controller := http.NewResponseController(x.w)
	_ = controller.SetReadDeadline(time.Now().Add(bodyTimeout)) // a broken socket fails the read
	body, err := io.ReadAll(io.LimitReader(x.share, maxBody+1))
	switch {
	case len(body) > maxBody:
		return nil, x.discard(bodyTooLarge())
	case errors.Is(err, errIntakeFull):
		return nil, x.discard(intakeFull())
	case err != nil:
		return nil, invalid("the body did not arrive whole: %v", err)
	}
	_ = controller.SetReadDeadline(time.Time{})
	return body, nil
}

// discard reads the rest of a body that is refused.
func (x exchange) discard(why *api.Error) *api.Error {
	x.share.release()
	_, _ = io.CopyN(io.Discard, x.r.Body, maxDiscard) // the answer is the same however it ends
	return why
}

func bodyTooLarge() *api.Error {
	return api.Errorf(api.Code_CODE_TOO_LARGE, "a body is limited to %d bytes", maxBody)
}

// unary asks a gateway, once the parameters have all been read.
func (s *server) unary(x exchange, service env.Service, request proto.Message, response api.Response) *api.Error {
	if failure := x.finish(); failure != nil {
		return failure
	}
	msg, failure := s.ask(x.r.Context(), service, x.caller, api.Encode(request))
	if failure != nil {
		return failure
	}
	return decode(msg, response)
}

func decode(msg []byte, response api.Response) *api.Error {
	if err := proto.Unmarshal(msg, response); err != nil {
		return api.Errorf(api.Code_CODE_INTERNAL, "the gateway's response is malformed: %v", err)
	}
	return nil
}

func (s *server) submit(x exchange) *api.Error {
	if x.r.Method == http.MethodGet {
		return s.submitStream(x)
	}
	format := submitFormatOf(x.params)
	body, failure := x.body()
	if failure != nil {
		return failure
	}
	request, failure := format.request(body)
	if failure != nil {
		return failure
	}
	key, keyed := x.one(keyHeader, x.r.Header[keyHeader])
	if keyed && key == "" {
		return invalid("%s is empty", keyHeader)
	}
	request.Client = x.text("client")
	request.IdempotencyKey = either(x.params, "the idempotency key", request.IdempotencyKey, key)
	request.ExpectSeq = either(x.params, "expect_seq", request.ExpectSeq, x.positive("expect_seq"))

	var response api.SubmitResponse
	if failure := s.unary(x, api.ServiceSubmit, request, &response); failure != nil {
		return failure
	}
	x.reply(response.Receipts[0].Seq, format.answer(&response))
	return nil
}

// either returns a setting that can be given in an envelope or outside it.
func either[T comparable](p *params, name string, inside, outside T) T {
	chosen := cmp.Or(inside, outside)
	if chosen != cmp.Or(outside, inside) {
		p.fail("%s is given twice, with different values", name)
	}
	return chosen
}

func (s *server) query(x exchange) *api.Error {
	body, failure := x.body()
	if failure != nil {
		return failure
	}
	request := &api.QueryRequest{Body: body, Raw: x.flag("raw"), Client: x.text("client")}
	var response api.QueryResponse
	if failure := s.unary(x, api.ServiceQuery, request, &response); failure != nil {
		return failure
	}
	x.reply(response.Seq, response.Body)
	return nil
}

func (s *server) proof(x exchange) *api.Error {
	request := &api.GetProofRequest{
		Seq: x.parseNumber("the seq", x.r.PathValue("seq"), 64), Client: x.text("client"), OmitRecord: x.flag("omit_record"),
	}
	var p api.GetProofResponse
	if failure := s.unary(x, api.ServiceProof, request, &p); failure != nil {
		return failure
	}
	hashes := append([][]byte{}, p.Hashes...) // an array even if empty
	x.reply(p.Seq, append(marshal(proofJSON{p.Seq, p.Record, p.Withheld, p.Leaf, hashes, p.Checkpoint}), '\n'))
	return nil
}

func (s *server) checkpoint(x exchange) *api.Error {
	request := &api.GetCheckpointRequest{BlockOf: x.positive("block_of"), AtLeast: x.number("at_least", 64)}
	var response api.GetCheckpointResponse
	if failure := s.unary(x, api.ServiceCheckpoint, request, &response); failure != nil {
		return failure
	}
	x.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(x.w, response.Checkpoint) // the client may be gone
	return nil
}

// openStream starts a call and waits for its first response, so that a refusal
// can still be an HTTP status.
func (s *server) openStream(x exchange, service env.Service, request proto.Message) (call, []byte, *api.Error) {
	if failure := x.finish(); failure != nil {
		return call{}, nil, failure
	}
	c, failure := s.open(x.r.Context(), service, x.caller, api.Encode(request))
	if failure != nil {
		return call{}, nil, failure
	}
	first, failure := c.next(x.r.Context())
	if failure != nil {
		c.close()
	}
	return c, first, failure
}

func (s *server) records(x exchange) *api.Error {
	request := &api.ReadRecordsRequest{From: x.number("from", 64), Limit: x.positive("limit"), Follow: x.flag("follow")}
	c, msg, failure := s.openStream(x, api.ServiceRecords, request)
	if failure != nil {
		return failure
	}
	defer c.close()
	x.w.Header().Set("Content-Type", "application/x-ndjson")
	lines, controller := record.NewJSONWriter(x.w), http.NewResponseController(x.w)
	var source freshness
	for failure == nil {
		var page api.ReadRecordsResponse
		if failure = decode(msg, &page); failure != nil {
			break
		}
		for _, raw := range page.Records {
			if lines.Write(raw) != nil {
				panic(http.ErrAbortHandler)
			}
		}
		if page.Last || controller.Flush() != nil {
			return nil
		}
		if failure = source.note(page.Stale && len(page.Records) == 0, page.Next); failure == nil {
			msg, failure = c.next(x.r.Context())
		}
	}
	// The status has gone out. Say why in a last line, and break the response so
	// that no client takes it for whole.
	_, _ = x.w.Write(append(marshalError(failure), '\n'))
	_ = controller.Flush()
	panic(http.ErrAbortHandler)
}

// freshness stands in for progress marks in the formats that cannot show them.
// Their readers would take a gateway that is cut off for a quiet cluster.
type freshness struct{ wasStale bool }

// note returns an error on the second stale mark in a row.
func (f *freshness) note(staleMark bool, next uint64) *api.Error {
	if staleMark && f.wasStale {
		return api.Errorf(api.Code_CODE_UNAVAILABLE, "this gateway is out of touch with the cluster: resume from %d at another", next)
	}
	f.wasStale = staleMark
	return nil
}

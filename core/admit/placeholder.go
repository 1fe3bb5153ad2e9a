package admit

import (
	"strings"

	"github.com/sequencer/sequencer/transport/wire"
)

// Placeholders go into the log and the session table, so their reasons are
// bounded, each and per batch. Past the batch's share they keep only the code.
const (
	maxReason       = 160
	maxBatchReasons = 32 << 10
)

// refusals maps a request's index in its batch to why it is refused.
type refusals map[int]*wire.Refusal

// withPlaceholders copies a batch, which is known to parse, and replaces its
// refused requests.
func withPlaceholders(reqs wire.Requests, refused refusals) wire.Requests {
	var (
		out  wire.Requests
		q    wire.Request
		room = maxBatchReasons
	)
	for index := 0; len(reqs) > 0; index++ {
		rest, _ := reqs.Next(&q)
		if r := refused[index]; r != nil {
			reason := shorten(r.Reason, min(maxReason, room))
			room -= len(reason)
			out = out.Append(&wire.Request{Refused: &wire.Refusal{Code: r.Code, Reason: reason}})
		} else {
			out = append(out, reqs[:len(reqs)-len(rest)]...)
		}
		reqs = rest
	}
	return out
}

func shorten(s string, limit int) string {
	return strings.ToValidUTF8(s[:min(len(s), limit)], "")
}

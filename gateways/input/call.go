package input

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/wire"
)

// acceptCall serves a connection that carries one request and one response.
func (g *Gateway) acceptCall(conn env.Conn, serve func(request []byte, respond func([]byte))) env.Handler {
	if refusal := g.refuseConnection(); refusal != nil {
		return turnAway(conn, refusal)
	}
	g.stats.Connections++
	open, asked := true, false
	end := func() {
		if open {
			open = false
			g.stats.Connections--
			conn.Close()
		}
	}
	respond := func(response []byte) {
		_ = conn.Send(response) // the buffer is empty, so only a caller that has gone misses it
		end()
	}
	return env.Callbacks{
		OnMessage: func(msg []byte) {
			if !asked {
				asked = true
				serve(msg, respond)
			}
		},
		OnClosed: func(error) { end() },
	}
}

func turnAway(conn env.Conn, why *wire.Refusal) env.Handler {
	_ = conn.Send(api.Failure(api.ErrorOf(why))) // as in acceptCall
	conn.Close()
	return env.Callbacks{}
}

func (g *Gateway) acceptSubmit(conn env.Conn) env.Handler {
	return g.acceptCall(conn, func(msg []byte, respond func([]byte)) {
		var request api.SubmitRequest
		var client string
		failure := api.DecodeSubmit(msg, &request)
		if failure == nil {
			client, failure = api.ClientName(conn.Caller(), request.Client)
		}
		if failure != nil {
			g.stats.Refused++
			respond(api.Failure(failure))
			return
		}
		g.newSubmitter(client, func(_ int, response []byte) { respond(response) }).submit(&request)
	})
}

func (g *Gateway) acceptQuery(conn env.Conn) env.Handler {
	return g.acceptCall(conn, func(msg []byte, respond func([]byte)) {
		if failure := g.query(conn.Caller(), msg, respond); failure != nil {
			respond(api.Failure(failure))
		}
	})
}

// query returns an error, or calls respond later.
func (g *Gateway) query(caller env.Identity, msg []byte, respond func([]byte)) *api.Error {
	var request api.QueryRequest
	if failure := api.DecodeRequest(msg, &request); failure != nil {
		return failure
	}
	client, failure := api.ClientName(caller, request.Client)
	if failure != nil {
		return failure
	}
	body, codec := request.Body, g.codec(request.Raw)
	if codec != nil {
		var err error
		if body, err = translate(func() ([]byte, error) { return codec.DecodeQuery(request.Body) }); err != nil {
			return api.Errorf(api.Code_CODE_INVALID, "%v", err)
		}
	}
	if failure := g.reserve(len(body)); failure != nil {
		return failure
	}
	g.cluster.Query(wire.Query{Client: client, Body: body}, g.config.Limits.RequestTimeout, func(a *wire.Answer, err error) {
		if err != nil {
			respond(api.Failure(errorOf(err)))
		} else {
			respond(g.encodeAnswer(codec, a))
		}
		g.release(len(body))
	})
	return nil
}

func (g *Gateway) encodeAnswer(codec machine.InputCodec, a *wire.Answer) []byte {
	body := a.Body
	if codec != nil {
		var err error
		if body, err = translate(func() ([]byte, error) { return codec.EncodeAnswer(a.Seq, a.Body) }); err != nil {
			return api.Failure(api.Errorf(api.Code_CODE_INTERNAL, "%v", err))
		}
	}
	response := api.Encode(&api.QueryResponse{Seq: a.Seq, Body: body})
	if limit := g.env.MaxMessage(); len(response) > limit {
		return api.Failure(api.Errorf(api.Code_CODE_TOO_LARGE, "the answer is over the limit of %d bytes", limit))
	}
	return response
}

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/kv"
	"github.com/sequencer/sequencer/examples/log"
	"github.com/sequencer/sequencer/internal/load"
	"github.com/sequencer/sequencer/realnet/harness"
)

func (b *bench) features(ctx context.Context) error {
	b.table("Features", rateLegend+" Three nodes, through one SDK client. Columns are an input's or a value's size × requests in flight.",
		shapeColumns("Feature")...)
	for _, section := range []func(context.Context) error{b.keyValue, b.signedInputs, b.fanOut, b.history} {
		if err := section(ctx); err != nil {
			return err
		}
	}
	return nil
}

// withSDK runs measure with a client of the cluster, in this process.
func (c *ourCluster) withSDK(measure func(*client.Client) error) error {
	sdk, err := client.New(c.Addrs(), client.Options{Timeout: startLimit})
	if err != nil {
		return err
	}
	defer sdk.Close()
	return measure(sdk)
}

// submitting is the Target that pipelines input(n).
func submitting(ctx context.Context, sdk *client.Client, input func(n uint64) []byte) load.Target {
	return func(done func(error)) func(uint64) {
		answered := func(_ []client.Receipt, err error) { done(err) }
		return func(n uint64) {
			if err := sdk.SubmitAsync(ctx, input(n), answered); err != nil {
				done(err)
			}
		}
	}
}

func (b *bench) keyValue(ctx context.Context) error {
	const keys = 64
	key := func(size int, n uint64) string { return fmt.Sprint(size, "/", n%keys) }
	return b.withOurs(ctx, "kv", 3, func(c *ourCluster) error {
		return c.withSDK(func(sdk *client.Client) error {
			err := b.shapeRow([]string{"kv transaction: a put and a get"}, func(p load.Plan) (string, error) {
				value, inputs := string(load.Payload(p.Size)), make([][]byte, keys)
				for n := range uint64(keys) {
					inputs[n] = kv.Do(kv.Put(key(p.Size, n), value), kv.Get(key(16, n+1))).Encode()
				}
				return rate(load.Run(ctx, p, submitting(ctx, sdk, func(n uint64) []byte { return inputs[n%keys] }))), nil
			})
			if err != nil {
				return err
			}
			return b.shapeRow([]string{"kv query: a get"}, func(p load.Plan) (string, error) {
				query := kv.Do(kv.Get(key(p.Size, 0))).Encode()
				return rate(load.Run(ctx, p, load.Blocking(func(uint64) error {
					_, err := sdk.Query(ctx, query)
					return err
				}))), nil
			})
		})
	})
}

// newKey writes a private key and its public half, and returns their paths.
func (b *bench) newKey(name string) (private, public string, err error) {
	text, err := evidence.GenerateKey(rand.Reader, name)
	if err != nil {
		return "", "", err
	}
	key, err := evidence.ParsePrivateKey([]byte(text))
	if err != nil {
		return "", "", err
	}
	private, public = filepath.Join(b.out, name+".key"), filepath.Join(b.out, name+".pub")
	return private, public, errors.Join(os.WriteFile(private, []byte(text), 0o600), os.WriteFile(public, []byte(key.Public().String()), 0o600))
}

func (b *bench) signedInputs(ctx context.Context) error {
	private, public, err := b.newKey("client")
	if err != nil {
		return err
	}
	return b.withOurs(ctx, "log", 3, func(c *ourCluster) error {
		return b.shapeRow([]string{"signed inputs"}, func(p load.Plan) (string, error) {
			return rateOf(b.seqctlBench(ctx, c.Addrs(), p, "--sign", private))
		})
	}, "--client-keys", public)
}

func (b *bench) fanOut(ctx context.Context) error {
	b.table("Fan-out", "Messages delivered per second over WebSocket, from the first submit of a burst until every subscriber has all of it.",
		"Input", "1 subscriber", "100 subscribers", "1,000 subscribers")
	return b.withOurs(ctx, "log", 3, func(c *ourCluster) error {
		gateway, err := c.addGateway(ctx, "output")
		if err != nil {
			return err
		}
		return c.withSDK(func(sdk *client.Client) error {
			for _, size := range []int{16, 4 << 10, 1 << 20} {
				cells := []string{sizeName(size)}
				for _, subscribers := range []int{1, 100, 1000} {
					deliveries := int(b.duration.Seconds() * float64(min(200_000, (64<<20)/size)))
					perSecond, err := burst(ctx, sdk, gateway.Addr, subscribers, max(1, deliveries/subscribers), size)
					if err != nil {
						return err
					}
					cells = append(cells, count(perSecond))
				}
				b.row(cells...)
			}
			return nil
		})
	})
}

func burst(ctx context.Context, sdk *client.Client, gateway string, subscribers, inputs, size int) (perSecond float64, _ error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer time.AfterFunc(startLimit, func() { fail(errors.New("the subscribers did not get everything in time")) }).Stop()
	before, err := sdk.Query(ctx, nil)
	if err != nil {
		return 0, err
	}
	var reading sync.WaitGroup
	for range subscribers {
		conn, _, err := new(websocket.Dialer).DialContext(ctx, fmt.Sprintf("ws://%s/v1/topics/%s?from=%d", gateway, log.Topic, before.Seq+1), nil)
		if err != nil {
			return 0, err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		reading.Go(func() {
			for range inputs {
				_, message, err := conn.NextReader()
				if err == nil {
					_, err = io.Copy(io.Discard, message)
				}
				if err != nil {
					fail(err)
					return
				}
			}
		})
	}
	payload, began := load.Payload(size), time.Now()
	done := func(_ []client.Receipt, err error) {
		if err != nil {
			fail(err)
		}
	}
	for range inputs {
		done(nil, sdk.SubmitAsync(ctx, payload, done))
	}
	reading.Wait()
	return float64(subscribers*inputs) / time.Since(began).Seconds(), context.Cause(ctx)
}

// history measures what is done with a long journal.
func (b *bench) history(ctx context.Context) error {
	private, _, err := b.newKey("signer")
	if err != nil {
		return err
	}
	return b.withOurs(ctx, "log", 3, func(c *ourCluster) error {
		p := b.plan(1024)
		p.Duration *= 5
		written, err := c.load(ctx, p)
		if err != nil {
			return err
		}
		_, elections, err := c.state(ctx)
		if err != nil {
			return err
		}
		records := written.Sent
		perSecond := func(took time.Duration) string { return count(float64(records)/took.Seconds()) + " records a second" }
		b.table("A long journal", fmt.Sprintf("%s records of %d bytes, written in %v: long enough for snapshots and write-back.",
			count(float64(records)), inputSize, p.Duration), "What", "Result")
		b.row("writing, 1024 in flight", fmt.Sprintf("%s; longest gap %s ms; %d elections", rate(written), figure(written.MaxGap), elections))

		began := time.Now()
		signer, err := c.addGateway(ctx, "signer", "--signing-key", private)
		if err != nil {
			return err
		}
		prove := func(client *http.Client, seq uint64) error {
			_, err := fetch(ctx, client, http.MethodGet, signer.URL(fmt.Sprint("/v1/proof/", seq)), nil)
			return err
		}
		limited, cancel := context.WithTimeout(ctx, startLimit)
		defer cancel()
		poller := httpClient(limited)
		if err := harness.Poll(limited, func() error { return prove(poller, records) }); err != nil {
			return err
		}
		b.row("signing, from a new signer's start to the last proof", perSecond(time.Since(began)))
		for _, clients := range []int{1, 64} {
			r, err := drive(ctx, b.plan(clients), clients, "", func(ctx context.Context, _ string, _ []byte) (load.Target, error) {
				client := httpClient(ctx)
				return load.Blocking(func(uint64) error { return prove(client, 1+mathrand.Uint64N(records)) }), nil
			})
			if err != nil {
				return err
			}
			b.row(fmt.Sprintf("proofs of random records over HTTP, %d in flight", clients), rate(r))
		}
		signer.Kill()

		node := c.Nodes[2]
		took, err := c.restart(ctx, node, records)
		if err != nil {
			return err
		}
		b.row("restart after SIGKILL, until ready", figure(took.Seconds())+" s")
		if err := node.Terminate(limited); err != nil {
			return err
		}
		replay, err := output(ctx, b.programs[harness.Seqnode], "replay", "--app", "log", "--dir", node.DataDir)
		if err == nil {
			b.row("`seqnode replay`", perSecond(replay.wall))
		}
		return err
	})
}

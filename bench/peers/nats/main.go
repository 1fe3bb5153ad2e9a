// Command nats is NATS JetStream as a peer: one stream of three replicas on files,
// synced before each acknowledgement.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequencer/sequencer/bench/peer"
)

// name is that of the stream, and of its subject.
const name = "bench"

func main() {
	peer.Main(func(c peer.Config) (peer.Process, error) {
		if c.Client {
			return connect(c)
		}
		return serve(c)
	})
}

func serve(c peer.Config) (peer.Process, error) {
	clients, routes := netip.MustParseAddrPort(c.ClientAddrs[c.Node]), netip.MustParseAddrPort(c.PeerAddrs[c.Node])
	options := &server.Options{
		ServerName: fmt.Sprint("node", c.Node), Host: clients.Addr().String(), Port: int(clients.Port()),
		Cluster:   server.ClusterOpts{Name: name, Host: routes.Addr().String(), Port: int(routes.Port())},
		JetStream: true, StoreDir: c.Dir, SyncAlways: true, NoSigs: true,
	}
	for _, addr := range c.PeerAddrs {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats", Host: addr})
	}
	s, err := server.NewServer(options)
	if err != nil {
		return peer.Process{}, err
	}
	if s.Start(); !s.ReadyForConnections(time.Minute) {
		return peer.Process{}, errors.New("the server did not start")
	}
	if c.Node == 0 {
		err = createStream(c)
	}
	return peer.Process{Leading: func() bool { return s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, name) }}, err
}

func createStream(c peer.Config) error {
	conn, err := nats.Connect(c.ClientAddrs[c.Node])
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name},
			Replicas: peer.Nodes, Storage: jetstream.FileStorage, AllowBatchPublish: c.Variant == variantFast})
		if cancel(); err == nil {
			break
		}
	}
	return err
}

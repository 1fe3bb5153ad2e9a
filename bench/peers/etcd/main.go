// Command etcd is etcd as a peer, with its default settings. A write is a Put.
package main

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/sequencer/sequencer/bench/peer"
	"github.com/sequencer/sequencer/internal/load"
)

// keys is few, so that etcd's index stays small.
const keys = 1024

func main() {
	peer.Main(func(c peer.Config) (peer.Process, error) {
		if c.Client {
			return connect(c)
		}
		return serve(c)
	})
}

func serve(c peer.Config) (peer.Process, error) {
	var members []string
	for i, addr := range c.PeerAddrs {
		members = append(members, fmt.Sprintf("node%d=http://%s", i, addr))
	}
	peers, clients := []url.URL{{Scheme: "http", Host: c.PeerAddrs[c.Node]}}, []url.URL{{Scheme: "http", Host: c.ClientAddrs[c.Node]}}
	config := embed.NewConfig()
	config.Name, config.Dir, config.LogLevel = fmt.Sprint("node", c.Node), c.Dir, "error"
	config.InitialCluster = strings.Join(members, ",")
	config.ListenPeerUrls, config.AdvertisePeerUrls = peers, peers
	config.ListenClientUrls, config.AdvertiseClientUrls = clients, clients
	e, err := embed.StartEtcd(config)
	if err != nil {
		return peer.Process{}, err
	}
	<-e.Server.ReadyNotify()
	return peer.Process{Leading: func() bool { return e.Server.Leader() == e.Server.MemberID() }}, nil
}

func connect(c peer.Config) (peer.Process, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{c.ClientAddrs[c.Node]}, Logger: zap.NewNop()})
	put := func(ctx context.Context, n uint64, value string) error {
		_, err := client.Put(ctx, strconv.FormatUint(n%keys, 10), value)
		return err
	}
	return peer.Process{
		Target: func(ctx context.Context, p load.Plan) (load.Target, error) {
			value := string(load.Payload(p.Size))
			return load.Blocking(func(n uint64) error { return put(ctx, n, value) }), nil
		},
		Write: func(ctx context.Context, n uint64, payload []byte) error { return put(ctx, n, string(payload)) },
	}, err
}

package main

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sequencer/sequencer/client"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/realnet/harness"
	"github.com/sequencer/sequencer/transport/wire"
)

func TestKillingTheLeaderUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "counter")
	l := startLoad(t, bySDK(t, c.Addrs()), bySDK(t, c.Addrs()))
	for range 2 {
		l.advance(300)
		leader := leaderOf(t, c)
		leader.Kill()
		l.advance(300)
		restart(t, leader)
	}
	l.audit(c, c.Nodes)
}

func TestClientsOfEachNodeAreRedirectedIntoOneJournal(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "counter")
	for i, n := range c.Nodes {
		expectExit(t, 0, fmt.Sprintf(`{"seq":%d,"total":%d}`, i+1, 5*(i+1)), seqctl, "--addr", n.Addr, "submit", `{"delta":5}`)
	}
	expectSameJournals(t, c.Nodes, 3)
}

func TestARollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "counter")
	gateway := addGateway(t, c, "input")
	l := startLoad(t, bySDK(t, c.Addrs()), bySDK(t, gateway.Addr), func() ([]byte, error) {
		reply, err := answers(http.DefaultClient, http.StatusOK, "", gateway.URL("/v1/submit"), `{"delta":1}`)
		return []byte(reply), err
	})
	first := leaderOf(t, c)
	for _, n := range append([]*harness.Server{first}, c.Nodes...) {
		l.advance(100)
		must.Succeed(t, n.Terminate(soon(t)))
		l.advance(100)
		restart(t, n)
	}
	l.audit(c, c.Nodes)

	_, lastWords, _ := strings.Cut(first.Log(), "shutting down")
	lastWords, _, _ = strings.Cut(lastWords, "listening")
	if !regexp.MustCompile(fmt.Sprintf(`leader=[^0%d]`, first.ID)).MatchString(lastWords) {
		t.Errorf("the leader left before it had a successor:%s", lastWords)
	}
}

func awaitVoters(t *testing.T, sdk *client.Client, want ...wire.NodeID) {
	t.Helper()
	eventually(t, func() error {
		membership, err := sdk.Members(soon(t))
		var voters []wire.NodeID
		for _, m := range membership.Members {
			if m.Voter {
				voters = append(voters, m.ID)
			}
		}
		if err == nil && (!slices.Equal(voters, want) || len(membership.Members) != len(want)) {
			err = fmt.Errorf("the members are %v, and not the voters %v", membership.Members, want)
		}
		return err
	})
}

func TestNodesAreReplacedUnderLoad(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "counter", "--snapshot-bytes", "16KiB", "--wal-segment-bytes", "64KiB")
	sdk, l := connect(t, c.Addrs(), client.Options{}), startLoad(t, bySDK(t, c.Addrs()))
	l.advance(500)

	wiped := c.Nodes[0]
	wiped.Kill()
	must.Succeed(t, os.RemoveAll(wiped.DataDir))
	restart(t, wiped)
	awaitVoters(t, sdk, 1, 2, 3)

	expectExit(t, 1, "is a member at", seqnode, "run", "--app=counter", "--cluster", c.ID, "--id=2",
		"--dir", t.TempDir(), "--listen", must.Get(c.FreeAddr()), "--join", c.Addrs())
	joined := must.Get(c.AddNode("--join", c.Nodes[1].Addr))
	awaitVoters(t, sdk, 1, 2, 3, 4)
	l.audit(c, c.Nodes)

	expectExit(t, 0, "", seqctl, "--addr", c.Addrs(), "member", "remove", "4")
	must.Succeed(t, joined.Terminate(soon(t)))
	must.Succeed(t, joined.Start())
	awaitHTTP(t, http.DefaultClient, http.StatusServiceUnavailable, "no", joined.URL("/readyz"))
	_, err := sdk.Submit(soon(t), counter.Input(1))
	must.Succeed(t, err)
	awaitVoters(t, sdk, 1, 2, 3) // its --join has not brought it back
}

func TestADirectoryBelongsToOneNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "counter")
	n := c.Nodes[0]
	again := append(slices.Clone(n.Args), "--listen", must.Get(c.FreeAddr()))
	expectExit(t, 1, "in use by another process", seqnode, again...)
	must.Succeed(t, n.Terminate(soon(t)))
	for flag, complaint := range map[string]string{
		"--id=2": "belongs to node 1", "--cluster=other": `belongs to cluster "local"`, "--app=kv": `holds application "counter"`,
	} {
		expectExit(t, 2, complaint, seqnode, append(again, flag)...)
	}
	restart(t, n)
}

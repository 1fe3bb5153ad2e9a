package datadir_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/examples/counter"
	"github.com/sequencer/sequencer/gateways/output"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/internal/disktest"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport/proofs"
)

var update = flag.Bool("update", false, "write the current fixture again")

// currentFixture moves on, and the old one stays, when any format's version does.
const currentFixture = "testdata/v1"

// A fixture has 30 records. The last was submitted under this key, and is in the
// log alone.
const fixtureKey = "the last"

// gateways is a signer and an output gateway on one disk.
type gateways struct {
	disk     *sim.Disk
	signer   *signer.Signer
	output   *output.Gateway
	verifier evidence.Verifier
}

func (c *cluster) addGateways() *gateways {
	text, err := evidence.GenerateKey(strings.NewReader(strings.Repeat("k", 32)), "fixture")
	c.Must(err)
	key, err := evidence.ParsePrivateKey([]byte(text))
	c.Must(err)
	g := &gateways{disk: c.World.Disk("gateways"), verifier: evidence.Verifier{Cluster: "old", Keys: []evidence.PublicKey{key.Public()}}}
	c.World.Add("signer", func(e env.Env) {
		g.signer = signer.Start(e, signer.Config{Source: c.config, Key: key, Limits: signer.Limits{TileHeight: 2}})
	}, sim.OnMachine("gateways"), sim.Unsupervised())
	c.World.Add("output", func(e env.Env) {
		g.output = output.Start(e, output.Config{Source: c.config, Codec: counter.App().Output})
	}, sim.OnMachine("gateways"), sim.Unsupervised())
	return g
}

func asJSON(m *disktest.Machine, frames record.Frames) []byte {
	var lines bytes.Buffer
	for f := range frames.All() {
		m.Must(record.NewJSONWriter(&lines).Write(f.Raw()))
	}
	return lines.Bytes()
}

// generate returns the files of a fixture, by path.
func generate(t *testing.T) map[string][]byte {
	c := newCluster(disktest.New(t, 1), "old", 1, nil)
	g := c.addGateways()
	c.count(29)
	c.Wait(10 * time.Second)
	files := map[string][]byte{}
	keep := func(dir string, d *sim.Disk, pattern string) {
		for _, name := range d.Files() {
			if data, err := d.ReadFile(name); err == nil && strings.HasPrefix(name, pattern) {
				files[dir+"/"+name] = data
			}
		}
	}
	keep("node", c.nodes[0].Disk(), "")
	keep("gateways", g.disk, "")
	c.submit(fixtureKey)
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return strings.HasPrefix(name, "node/wal/") })
	keep("node", c.nodes[0].Disk(), "wal/")
	taken := run(c.Machine, nil, backup(c))
	c.Must(taken.err)
	keep("backup", taken.disk, "")
	files["records.jsonl"] = asJSON(c.Machine, scan(c.Machine, taken.disk, 0, 0))
	return files
}

func readTree(t *testing.T, dir string) map[string][]byte {
	files, tree := map[string][]byte{}, os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// versions lists the magic string and version of each kind of envelope in files.
func versions(files map[string][]byte) (found []string) {
	envelope := regexp.MustCompile(`SQ[A-Z]{2}[\x01-\x7f]\x00\x00\x00`)
	for _, data := range files {
		for _, match := range envelope.FindAll(data, -1) {
			found = append(found, fmt.Sprintf("%s %d", match[:4], match[4]))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestTheCurrentFixtureHasTheCurrentVersions(t *testing.T) {
	files := generate(t)
	if *update {
		m := disktest.New(t, 1)
		m.Must(os.RemoveAll(currentFixture))
		for name, data := range files {
			name = filepath.Join(currentFixture, name)
			m.Must(os.MkdirAll(filepath.Dir(name), 0o755))
			m.Must(os.WriteFile(name, data, 0o644))
		}
	}
	if got, want := versions(readTree(t, currentFixture)), versions(files); !slices.Equal(got, want) {
		t.Errorf("%s has %v, and this build writes %v: name a new currentFixture, and run \"make fixtures\"", currentFixture, got, want)
	}
}

func TestEveryFixtureOpens(t *testing.T) {
	dirs, _ := filepath.Glob("testdata/v*")
	if len(dirs) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range dirs {
		t.Run(dir, func(t *testing.T) { checkFixture(t, dir) })
	}
}

func checkFixture(t *testing.T, dir string) {
	m, want := disktest.New(t, 1), readTree(t, dir)["records.jsonl"]
	load := func(part string) *sim.Disk {
		for name, data := range readTree(t, filepath.Join(dir, part)) {
			m.Must(m.World.Disk(part).WriteFile(name, data))
		}
		return m.World.Disk(part)
	}
	taken := load("backup")
	if o := run(m, taken, replay(apps())); o.err != nil || !bytes.Equal(asJSON(m, scan(m, taken, 0, 0)), want) {
		t.Errorf("the backup has other records, or: %v", o.err)
	}
	newCluster(m, "new", 1, run(m, taken, restore("new", 0)).disk).wantNext(31)

	load("gateways")
	c := newCluster(m, "old", 1, load("node"))
	if got := c.submit(fixtureKey); got != `{"seq":30,"total":30}` {
		t.Errorf("a retry got %s", got)
	}
	c.wantNext(31)
	g := c.addGateways()
	c.Wait(time.Minute)
	if !bytes.HasPrefix(asJSON(m, scan(m, c.nodes[0].Disk(), 0, 0)), want) {
		t.Error("the node has other records")
	}
	c.Await(func(e env.Env, done func()) {
		signers := c.config
		signers.Seeds = []env.Addr{"signer"}
		proofs.NewClient(e, signers, g.verifier).Proof(2, false, time.Minute, func(_ proofs.Proven, err error) { m.Must(err); done() })
	})
	if s, o := g.signer.Status(), g.output.Status(); s.Seq != 31 || s.Repairs > 0 || o.Seq != 31 {
		t.Errorf("the signer is at %+v, and the output gateway at %+v", s, o)
	}
	resumed := 0
	for name, count := range m.World.Probes() {
		if count > 0 && regexp.MustCompile(`damaged|repaired|rebuilt`).MatchString(name) {
			t.Errorf("%s was reached", name)
		}
		if count > 0 && regexp.MustCompile(`^(signer|output).*resumed`).MatchString(name) {
			resumed++
		}
	}
	if resumed != 2 {
		t.Errorf("%d of the two gateways resumed from their files", resumed)
	}
}

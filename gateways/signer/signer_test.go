package signer_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/core/machine"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/gateways/signer"
	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/sim"
	"github.com/sequencer/sequencer/transport/api"
	"github.com/sequencer/sequencer/transport/proofs"
	"github.com/sequencer/sequencer/transport/wire"
)

func wantCode(t *testing.T, err error, code api.Code) {
	t.Helper()
	if failure, _ := errors.AsType[*api.Error](err); failure.GetCode() != code {
		t.Errorf("got %v, want %v", err, code)
	}
}

func TestProofsAreThoseOfTheJournal(t *testing.T) {
	s := newStage(t, 1)
	s.signer("signer", signer.Config{Limits: tiny})
	a := s.asker([]env.Addr{"signer"})
	heads := []proofs.Signed{must.Get(a.head(0))}
	for range 12 {
		s.write(1 + int(s.Last())/3)
		heads = append(heads, must.Get(a.head(s.Last())))
		for _, seq := range []uint64{1, (s.Last() + 1) / 2, s.Last()} {
			p := must.Get(a.proof(seq))
			if rebuilt := must.Get(evidence.Rebuild(s.verifier, p.Checkpoint, seq, s.Journal)); !reflect.DeepEqual(p.Proof, rebuilt) {
				t.Fatalf("seq %d of %d: the signer gave %+v, and the journal %+v", seq, s.Last(), p.Proof, rebuilt)
			}
		}
	}
	for _, x := range heads {
		for _, y := range heads {
			must.Get(a.tie(x, y))
		}
	}
}

func TestTwoSignersGiveTheSameBlocksAndNoIncompleteOne(t *testing.T) {
	s := newStage(t, 1)
	s.signer("early", signer.Config{})
	early := s.asker([]env.Addr{"early"})
	s.write(2*evidence.BlockSize - 1)
	first := must.Get(early.block(1))
	_, err := early.block(evidence.BlockSize + 1)
	wantCode(t, err, api.Code_CODE_NOT_FOUND)
	s.write(2)
	s.signer("late", signer.Config{Limits: signer.Limits{TileHeight: 3}})
	late := s.asker([]env.Addr{"late"})
	if again := must.Get(late.block(evidence.BlockSize)); again != first || !strings.Contains(string(first.Checkpoint), "\nblock 1 1024\n") {
		t.Errorf("the signers gave\n%s\nand\n%s", first.Checkpoint, again.Checkpoint)
	}
	if x, y := must.Get(early.proof(1500)), must.Get(late.proof(1500)); !reflect.DeepEqual(x, y) || x.Statement.First != 1025 {
		t.Errorf("the signers gave %+v and %+v", x, y)
	}
}

func TestItSignsOnlyWhenAskedAndReportsItsLag(t *testing.T) {
	s := newStage(t, 1)
	p := s.signer("signer", signer.Config{Limits: tiny})
	s.write(100)
	s.Run(5 * time.Second)
	if status := s.signers["signer"].Status(); status.Signatures != 0 || status.Seq != 100 || status.Lag != 0 || !status.Ready {
		t.Errorf("when idle: %+v", status)
	}
	free := p.Disk().Fill()
	s.write(500)
	s.Run(5 * time.Second)
	if status := s.signers["signer"].Status(); status.Lag != 500 || !strings.Contains(status.Problem, "no space") {
		t.Errorf("with a full disk: %+v", status)
	}
	a := s.asker([]env.Addr{"signer"})
	if head := must.Get(a.head(0)); head.Size != 100 {
		t.Errorf("with a full disk it signed %d records", head.Size)
	}
	free()
	a.proveAll(595, 600)
}

func TestProofsOutliveTheirRecords(t *testing.T) {
	s := newStage(t, 1)
	p := s.signer("signer", signer.Config{Limits: tiny})
	s.write(50)
	s.Run(5 * time.Second)
	s.First = 40
	p.PowerOff()
	p.Start()
	a := s.asker([]env.Addr{"signer"})
	a.proveAll(1, 50)
	proven := must.Get(a.proof(7))
	if proven.Record != nil || !strings.Contains(proven.Withheld, "trimmed") {
		t.Errorf("got %+v", proven)
	}
	proven.Record = s.Frames[6].Raw()
	must.Get(proven.VerifyInput(s.verifier, evidence.Retained{Seq: 7, Client: "alice", Input: []byte("input 7")}))
}

// The power fails after each mutation in turn, and the sources come back with
// another history from the first record that nothing signed has covered.
func TestNoCrashOrRollbackMakesItContradictItself(t *testing.T) {
	for cut := 1; ; cut++ {
		s := newStage(t, uint64(cut))
		p := s.signer("signer", signer.Config{Limits: tiny})
		p.Disk().PowerOffAfter(cut)
		a := s.asker([]env.Addr{"signer"})
		var signed proofs.Signed
		for s.Last() < 24 {
			s.write(6)
			head, err := a.head(s.Last())
			if err != nil {
				break
			}
			signed = head
		}
		if p.Up() {
			if cut < 30 {
				t.Fatalf("only %d mutations", cut)
			}
			return
		}
		s.Frames = s.Frames[:max(signed.Size, 1)-1]
		s.Append("mallory", "another history")
		s.write(30)
		p.Disk().PowerOffAfter(1 + cut%7) // again, during recovery
		for range 2 {
			p.Start()
			s.Run(3 * time.Second)
		}
		if p.Start(); signed.Size == 0 {
			must.Get(a.head(0))
			continue
		}
		head := must.Get(a.head(signed.Size))
		if _, err := a.tie(signed, head); err != nil {
			t.Fatalf("cut %d: %v", cut, err)
		}
		if status := s.signers["signer"].Status(); !strings.Contains(status.Problem, "another history") {
			t.Fatalf("cut %d: %+v", cut, status)
		}
	}
}

func TestDamagedHashesAreRebuilt(t *testing.T) {
	for seed := range uint64(25) {
		s := newStage(t, seed)
		p := s.signer("signer", signer.Config{Limits: tiny})
		random := s.Rand("test")
		s.write(20 + random.IntN(60))
		a := s.asker([]env.Addr{"signer"})
		before := must.Get(a.block(9))
		s.Run(5 * time.Second)
		p.Kill()
		for _, name := range p.Disk().Files() {
			data := must.Get(p.Disk().ReadFile(name))
			switch kind := random.IntN(4); {
			case name == "signer/state.copy":
			case kind == 0:
				_ = p.Disk().Remove(name)
			case kind == 1:
				_ = p.Disk().Truncate(name, random.Int64N(int64(len(data))))
			case kind == 2 || name == "signer/hashes-0":
				_ = p.Disk().FlipBit(name, random.Int64N(8*int64(len(data)-32)+1))
			}
		}
		p.Start()
		s.write(5)
		a.proveAll(1, s.Last())
		if after := must.Get(a.block(9)); after != before || s.signers["signer"].Status().Repairs == 0 {
			t.Fatalf("seed %d: block %+v became %+v, with status %+v", seed, before, after, s.signers["signer"].Status())
		}
		s.Run(time.Second)
		s.First = s.Last() // the repairs must have reached the disk
		p.Restart()
		a.proveAll(1, 8)
	}
}

func TestDamageBeyondRepairIsAnErrorAndOthersAnswer(t *testing.T) {
	s := newStage(t, 1)
	p := s.signer("damaged", signer.Config{Limits: tiny})
	s.signer("sound", signer.Config{Limits: tiny})
	s.write(40)
	s.Run(5 * time.Second)
	s.First = 30
	_ = p.Disk().FlipBit("signer/hashes-0", 0)
	a := s.asker([]env.Addr{"damaged"})
	_, err := a.proof(2)
	wantCode(t, err, api.Code_CODE_INTERNAL)
	a.proveAll(5, 40)
	s.asker([]env.Addr{"damaged", "sound"}).proveAll(1, 4)
}

func TestItRefusesToStartWithoutItsState(t *testing.T) {
	for want, harm := range map[string]func(d *sim.Disk, name string) error{
		"is damaged":     func(d *sim.Disk, name string) error { return d.FlipBit(name, 300) },
		"does not exist": (*sim.Disk).Remove,
	} {
		s := newStage(t, 1)
		p := s.signer("signer", signer.Config{Limits: tiny})
		s.write(5)
		s.Run(5 * time.Second)
		p.Kill()
		if err := errors.Join(harm(p.Disk(), "signer/state"), harm(p.Disk(), "signer/state.copy")); err != nil {
			t.Fatal(err)
		}
		p.Start()
		s.Run(time.Second)
		if err := p.LastExit().Err; p.Up() || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "could contradict") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestItStaysWithItsCluster(t *testing.T) {
	s := newStage(t, 1)
	p := s.signer("signer", signer.Config{Limits: tiny})
	s.write(5)
	s.Run(5 * time.Second)
	s.Cluster = "restored"
	s.write(5)
	p.Restart()
	s.Run(5 * time.Second)
	if status := s.signers["signer"].Status(); status.Seq != 5 || !strings.Contains(status.Problem, `this is cluster "restored"`) {
		t.Errorf("got %+v", status)
	}
}

func TestARestoredClusterInheritsTheHashesOfItsTrimmedRecords(t *testing.T) {
	for _, c := range []struct {
		first, restored uint64
		refusal         string
	}{
		{first: 1, restored: 0}, {first: 1, restored: 30}, {first: 14, restored: 30}, {first: 41, restored: 45},
		{first: 33, restored: 30, refusal: "no longer that of"}, {first: 43, restored: 45, refusal: "hashes of 40 records"},
	} {
		s := newStage(t, 1)
		old := s.signer("old", signer.Config{Limits: tiny})
		s.write(40)
		must.Get(s.asker([]env.Addr{"old"}).head(40))
		old.Kill()
		s.write(5)
		s.Cluster, s.verifier.Cluster, s.Frames, s.First = "restored", "restored", s.Frames[:c.restored], c.first
		for range 20 {
			s.Append("bob", "after the restore")
		}
		config := signer.Config{Source: s.Follow(0), FormerCluster: "test", Limits: tiny}
		config.Source.Cluster = "restored"
		heir := s.signer("heir", config)
		heir.Disk().CopyFrom(old.Disk())
		if s.Run(time.Second); c.refusal != "" {
			if err := heir.LastExit().Err; err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%+v: got %v", c, err)
			}
			continue
		}
		a := s.asker([]env.Addr{"heir"})
		a.proveAll(1, s.Last())
		heir.Restart()
		head := must.Get(a.head(s.Last()))
		s.First = 1
		must.Get(evidence.Rebuild(s.verifier, head.Checkpoint, 1, s.Journal))
	}
}

func TestSignersOfDifferentHistoriesYieldAFraudProof(t *testing.T) {
	s := newStage(t, 1)
	s.signer("first", signer.Config{Limits: tiny})
	s.write(10)
	old := must.Get(s.asker([]env.Addr{"first"}).head(10))
	s.Frames = s.Frames[:3]
	s.Append("mallory", "another history")
	s.write(20)
	s.signer("second", signer.Config{Limits: tiny})
	a := s.asker([]env.Addr{"second"})
	_, err := a.tie(old, must.Get(a.head(24)))
	found, _ := errors.AsType[*evidence.Fraud](err)
	var fraud evidence.Fraud
	if err := json.Unmarshal(must.Get(json.Marshal(found)), &fraud); err != nil {
		t.Fatal(err)
	}
	if _, err := fraud.Verify(s.verifier, nil); err != nil {
		t.Error(err)
	}
}

// toNamed sends each output to the client that it names.
type toNamed struct{}

func (toNamed) Route(r *record.Record, send func(machine.Message)) {
	for _, o := range r.Outputs {
		send(machine.Message{Topic: "t", Client: string(o.Data)})
	}
}

func TestAProofShowsNobodyElsesBytes(t *testing.T) {
	s := newStage(t, 1)
	s.signer("routed", signer.Config{Codec: toNamed{}})
	s.signer("plain", signer.Config{})
	s.Append("alice", "reply only", record.Output{Reply: true, Data: []byte("alice")})
	s.Append("alice", "public", record.Output{})
	s.Append("alice", "a fill for bob", record.Output{Data: []byte("bob")})
	s.Append("bob", "his own")
	for _, c := range []struct {
		signer env.Addr
		caller env.Identity
		sees   []bool
	}{
		{"routed", env.Identity{Name: "alice"}, []bool{true, true, false, false}},
		{"plain", env.Identity{Name: "alice"}, []bool{true, false, false, false}},
		{"routed", env.Identity{Name: "bob"}, []bool{false, false, false, true}},
		{"routed", env.Identity{Name: "auditor", Rights: []env.Right{wire.RightJournal}}, []bool{true, true, true, true}},
	} {
		a := s.asker([]env.Addr{c.signer}, sim.As(c.caller))
		for i, sees := range c.sees {
			if p := must.Get(a.proof(uint64(i + 1))); (p.Record != nil) != sees || (p.Withheld == "") != sees {
				t.Errorf("%s at %s, seq %d: got %q, withheld %q", c.caller.Name, c.signer, i+1, p.Record, p.Withheld)
			}
		}
	}
	_, err := s.asker([]env.Addr{"plain"}, sim.As(env.Identity{})).head(0)
	wantCode(t, err, api.Code_CODE_DENIED)
}

func TestBadRequests(t *testing.T) {
	s := newStage(t, 1)
	p := s.signer("signer", signer.Config{})
	s.write(3)
	const huge = 1<<64 - 1
	for _, c := range []struct {
		responses [][]byte
		code      api.Code
	}{
		{s.Call(p, api.ServiceProof, &api.GetProofRequest{}), api.Code_CODE_INVALID},
		{s.Call(p, api.ServiceProof, &api.GetProofRequest{Seq: huge}), api.Code_CODE_NOT_FOUND},
		{s.Call(p, api.ServiceCheckpoint, &api.GetCheckpointRequest{BlockOf: huge}), api.Code_CODE_NOT_FOUND},
		{s.Call(p, api.ServiceCheckpoint, &api.GetCheckpointRequest{BlockOf: 1, AtLeast: 1}), api.Code_CODE_INVALID},
		{s.Call(p, api.ServiceConsistency, &api.GetConsistencyRequest{OldSize: 3, NewSize: 2}), api.Code_CODE_INVALID},
		{s.Call(p, api.ServiceConsistency, &api.GetConsistencyRequest{OldSize: 1, NewSize: huge}), api.Code_CODE_NOT_FOUND},
	} {
		wantCode(t, api.FailureIn(c.responses[0]), c.code)
	}
}

func TestTheAlarm(t *testing.T) {
	const bound = 3 * time.Second
	s := newStage(t, 1)
	first, second := s.signer("first", signer.Config{}), s.signer("second", signer.Config{})
	a := s.asker([]env.Addr{"first", "second"})
	s.write(100)
	watch := func(inputs ...evidence.Retained) (verdicts []proofs.Verdict, took time.Duration) {
		start := s.Now()
		a.Do(func(e env.Env) {
			w := proofs.NewWatch(e, a.client, bound, func(v proofs.Verdict) { verdicts = append(verdicts, v) })
			for _, in := range inputs {
				w.Add(in)
			}
		})
		s.Await("the verdicts", func() bool { return len(verdicts) == len(inputs) })
		return verdicts, s.Now() - start
	}
	good := evidence.Retained{Seq: 7, Client: "alice", Input: []byte("input 7")}
	check := func(when string, in evidence.Retained, want error) {
		verdicts, took := watch(slices.Repeat([]evidence.Retained{in}, 40)...)
		for _, v := range verdicts {
			if !errors.Is(v.Err, want) || took > bound+10*time.Millisecond || errors.Is(want, proofs.ErrOverdue) && took < bound {
				t.Fatalf("%s: got %v after %v, want %v", when, v.Err, took, want)
			}
		}
	}
	check("all well", good, nil)
	check("other bytes", evidence.Retained{Seq: 7, Input: []byte("input 8")}, evidence.ErrOtherInput)
	check("a receipt that the journal lacks", evidence.Retained{Seq: 101}, proofs.ErrOverdue)
	first.Pause()
	check("one signer stalled", good, nil)
	second.Pause()
	check("both stalled", good, proofs.ErrOverdue)
}

// BenchmarkSigning is the whole path, from the source to a signed block, with
// 128-byte inputs.
func BenchmarkSigning(b *testing.B) {
	const records = 200 * evidence.BlockSize
	journal := newStage(b, 1)
	for range records {
		journal.Append("alice", strings.Repeat("x", 128))
	}
	for b.Loop() {
		s := newStage(b, 1)
		s.Frames = journal.Frames
		s.signer("signer", signer.Config{})
		a := s.asker([]env.Addr{"signer"})
		for seq := uint64(1); seq < records; seq += evidence.BlockSize {
			must.Get(a.block(seq))
		}
	}
	b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
}

package admit

import (
	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

const (
	// A slice takes a millisecond or two, which hides the cost of an offload.
	sliceSignatures = 32
	// maxSlices keeps one connection from filling the pool's queue.
	maxSlices = 16

	// What one connection may have waiting. A job with no signature counts as one.
	maxWaitingSignatures = 1 << 15
	maxWaitingBytes      = 64 << 20
)

// signedInput is an input to verify, and where in its batch it came from.
type signedInput struct {
	wire.Input
	request, index, of int
	err                error // written off the loop
}

// job is one call of a Gate.
type job struct {
	bytes   int
	signed  []signedInput
	refused refusals

	started, verified int // of signed
	finish            func(refusals)
}

// refuse keeps the first refusal of each request.
func (j *job) refuse(request int, r *wire.Refusal) {
	if j.refused == nil {
		j.refused = refusals{}
	}
	if j.refused[request] == nil {
		j.refused[request] = r
	}
}

func (j *job) weight() int { return max(len(j.signed), 1) }

// verifyQueue spreads the signatures of its jobs over the offload pool, and
// finishes the jobs in order.
type verifyQueue struct {
	env             env.Env
	keys            Verifier
	cluster, client string

	jobs              []*job
	unstarted         []*job // those with signatures not yet offloaded
	running           int
	signatures, bytes int
}

func (v *verifyQueue) idle() bool { return len(v.jobs) == 0 }

func (v *verifyQueue) full() bool {
	return v.signatures >= maxWaitingSignatures || v.bytes >= maxWaitingBytes
}

func (v *verifyQueue) drop() { v.jobs, v.unstarted, v.signatures, v.bytes = nil, nil, 0, 0 }

func (v *verifyQueue) push(next job, finish func(refusals)) {
	j := new(job) // a copy, so that callers' jobs stay on the stack
	*j = next
	j.finish = finish
	v.jobs = append(v.jobs, j)
	if len(j.signed) > 0 {
		v.unstarted = append(v.unstarted, j)
	}
	v.signatures += j.weight()
	v.bytes += j.bytes
	v.startSlices()
}

func (v *verifyQueue) startSlices() {
	for ; v.running < maxSlices && len(v.unstarted) > 0; v.running++ {
		j := v.unstarted[0]
		slice := j.signed[j.started:min(j.started+sliceSignatures, len(j.signed))]
		if j.started += len(slice); j.started == len(j.signed) {
			v.unstarted[0], v.unstarted = nil, v.unstarted[1:]
		}
		v.env.Offload(func() { v.verify(slice) }, func() {
			v.running--
			j.verified += len(slice)
			v.startSlices()
			v.finishJobs()
		})
	}
}

// verify runs off the loop.
func (v *verifyQueue) verify(slice []signedInput) {
	for i := range slice {
		in := &slice[i]
		in.err = v.keys.Verify(v.cluster, v.client, in.Number, in.Payload, in.Signature)
	}
}

func (v *verifyQueue) finishJobs() {
	for len(v.jobs) > 0 && v.jobs[0].verified == len(v.jobs[0].signed) {
		j := v.jobs[0]
		v.jobs[0], v.jobs = nil, v.jobs[1:]
		v.signatures -= j.weight()
		v.bytes -= j.bytes
		for i := range j.signed {
			if in := &j.signed[i]; in.err != nil {
				j.refuse(in.request, AtInput(&wire.Refusal{Code: wire.CodeDenied, Reason: in.err.Error()}, in.index, in.of))
			}
		}
		j.finish(j.refused)
	}
}

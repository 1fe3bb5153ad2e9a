package api

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"
)

func FuzzDecodeSubmit(f *testing.F) {
	full := &SubmitRequest{
		Inputs: []*Input{{Body: []byte("a"), Number: 300, Signature: []byte("s")}, {}},
		Raw:    true, IdempotencyKey: "é", ExpectSeq: 1 << 40, Client: "alice",
	}
	msg := Encode(&SubmitStreamRequest{Requests: []*SubmitRequest{full, {}, {Inputs: []*Input{{}}}}, Client: "bob", InputOnDisconnect: true, Last: true})
	for i := range msg {
		f.Add(msg[:i+1])
		for _, flip := range []byte{0x01, 0x08, 0x80} {
			damaged := bytes.Clone(msg)
			damaged[i] ^= flip
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, msg []byte) {
		var got, want SubmitStreamRequest
		var reused SubmitRequest
		failure := DecodeStreamOptions(msg, &got)
		for request := range Requests(msg) {
			if failure == nil {
				failure = DecodeSubmit(request, &reused)
				got.Requests = append(got.Requests, proto.CloneOf(&reused))
			}
		}
		err := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(msg, &want)
		if failure.GetCode() == Code_CODE_TOO_LARGE {
			return
		}
		if (failure == nil) != (err == nil) || err == nil && (!proto.Equal(&got, &want) || RequestsIn(msg) != len(want.Requests)) {
			t.Errorf("got %v, %v; the generated code has %v, %v", &got, failure, &want, err)
		}
	})
}

func TestResponsesAreTheGeneratedCodesBytes(t *testing.T) {
	receipts := []*Receipt{{Seq: 1}, {Seq: 1 << 50, Body: make([]byte, 300)}, {Seq: 3, Replies: [][]byte{nil, {1}}, Incomplete: true}}
	var response []byte
	for _, r := range receipts {
		response = AppendReceipt(response, r)
	}
	failure := Errorf(Code_CODE_INVALID, "no")
	got := AppendResponse(AppendResponse(nil, response), Failure(failure))
	want := Encode(&SubmitStreamResponse{Responses: []*SubmitResponse{{Receipts: receipts}, {Error: failure}}})
	if !bytes.Equal(got, want) || ResponsesIn(got) != 2 || FailureIn(got) != nil || IsLast(got) {
		t.Errorf("got %x, want %x", got, want)
	}
	if !IsLast(Encode(&SubmitStreamResponse{Last: true})) || !IsLast(Encode(&ReadRecordsResponse{Last: true})) {
		t.Error("a last response is not seen as one")
	}
}

func TestEveryResponseKeepsItsErrorInOnePlace(t *testing.T) {
	failure := Errorf(Code_CODE_INVALID, "no")
	for _, r := range []Response{new(SubmitResponse), new(SubmitStreamResponse), new(QueryResponse), new(ReadRecordsResponse),
		new(SubscribeResponse), new(GetCheckpointResponse), new(GetProofResponse), new(GetConsistencyResponse)} {
		if err := proto.Unmarshal(Failure(failure), r); err != nil || !proto.Equal(r.GetError(), failure) || !proto.Equal(FailureIn(Encode(r)), failure) {
			t.Errorf("%T: %v, %v", r, r, err)
		}
	}
}

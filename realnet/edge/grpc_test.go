package edge_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/sequencer/sequencer/internal/must"
	"github.com/sequencer/sequencer/transport/api"
)

func request(body string) *api.SubmitRequest {
	return &api.SubmitRequest{Inputs: []*api.Input{{Body: []byte(body)}}}
}

func TestEveryMethodOverGRPC(t *testing.T) {
	s := newStack(t, stackConfig{})
	conn := s.grpc()
	inputs, proofs := api.NewInputsClient(conn), api.NewEvidenceClient(conn)
	must.Get(inputs.Submit(s.ctx, request("a,,1")))
	if r := must.Get(inputs.Submit(s.ctx, request("a,,2"))); string(r.Receipts[0].Body) != `{"seq":2}` {
		t.Errorf("Submit: %v", r)
	}
	_, err := inputs.Submit(s.ctx, request("bad"))
	if st := status.Convert(err); st.Code() != codes.InvalidArgument || st.Details()[0].(*api.Error).Code != api.Code_CODE_INVALID {
		t.Errorf("a bad Submit: %v", err)
	}
	if r := must.Get(inputs.Query(s.ctx, new(api.QueryRequest))); r.Seq != 2 {
		t.Errorf("Query: %v", r)
	}
	if r := must.Get(proofs.GetProof(s.ctx, &api.GetProofRequest{Seq: 2})); len(r.Hashes) != 1 {
		t.Errorf("GetProof: %v", r)
	}
	if r := must.Get(proofs.GetCheckpoint(s.ctx, new(api.GetCheckpointRequest))); r.Key != s.key.String() {
		t.Errorf("GetCheckpoint: %v", r)
	}
	if r := must.Get(proofs.GetConsistency(s.ctx, &api.GetConsistencyRequest{OldSize: 1, NewSize: 2})); len(r.Hashes) != 1 {
		t.Errorf("GetConsistency: %v", r)
	}
	records, count := must.Get(api.NewJournalClient(conn).ReadRecords(s.ctx, &api.ReadRecordsRequest{Limit: 2, Follow: true})), 0
	page, err := records.Recv()
	for ; err == nil; page, err = records.Recv() {
		count += len(page.Records)
	}
	if count != 2 || !errors.Is(err, io.EOF) {
		t.Errorf("ReadRecords: %d records, then %v", count, err)
	}

	mirror := must.Get(reflection.NewServerReflectionClient(conn).ServerReflectionInfo(s.ctx))
	for _, symbol := range []string{"Inputs.SubmitStream", "Journal", "Outputs", "Evidence"} {
		ask := &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "sequencer.v1." + symbol}
		if err := mirror.Send(&reflection.ServerReflectionRequest{MessageRequest: ask}); err != nil {
			t.Fatal(err)
		}
		if r := must.Get(mirror.Recv()); r.GetFileDescriptorResponse() == nil {
			t.Errorf("reflection on %s: %v", symbol, r)
		}
	}
}

func TestStreamWaitsForAFastClient(t *testing.T) {
	s := newStack(t, stackConfig{})
	stream := must.Get(api.NewInputsClient(s.grpc()).SubmitStream(s.ctx))
	const messages, each = 100, 1000 // a dozen windows, and more than the gateway holds
	batch := &api.SubmitStreamRequest{Requests: slices.Repeat([]*api.SubmitRequest{request("a,,x")}, each)}
	go func() {
		for range messages {
			_ = stream.Send(batch) // Recv has the error
		}
		_ = stream.CloseSend()
	}()
	var seq uint64
	m, err := stream.Recv()
	for ; err == nil; m, err = stream.Recv() {
		for _, r := range m.Responses {
			if seq++; r.Error != nil || r.Receipts[0].Seq != seq {
				t.Fatalf("request %d got %v", seq, r)
			}
		}
	}
	if seq != messages*each || !errors.Is(err, io.EOF) {
		t.Errorf("%d answers, then %v", seq, err)
	}
}

func TestCancelledStreamIsADisconnect(t *testing.T) {
	s := newStack(t, stackConfig{})
	gone := overGRPC(s, &api.SubscribeRequest{Topic: "gone"})
	ctx, cancel := context.WithCancel(s.ctx)
	stream := must.Get(api.NewInputsClient(s.grpc()).SubmitStream(ctx))
	if err := stream.Send(&api.SubmitStreamRequest{Client: "alice", InputOnDisconnect: true}); err != nil {
		t.Fatal(err)
	}
	must.Get(stream.Recv())
	cancel()
	s.expect(gone, "alice")
}

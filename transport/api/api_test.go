package api

import (
	"strings"
	"testing"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/transport/wire"
)

func TestRefusalsKeepTheirMeaning(t *testing.T) {
	for code := wire.CodeNotLeader; code <= wire.CodeNotFound; code++ {
		var got Error
		if failure := DecodeRequest(Encode(ErrorOf(&wire.Refusal{Code: code, Reason: "\xff" + strings.Repeat("é", 4000)})), &got); failure != nil {
			t.Fatal(failure)
		}
		if got.Retryable != code.Retryable() || len(got.Message) > 2*maxErrorBytes {
			t.Errorf("%v became %v, retryable %v, in %d bytes", code, got.Code, got.Retryable, len(got.Message))
		}
		if code >= wire.CodeOverloaded && code != wire.CodeOutOfOrder && code != wire.CodeMismatch &&
			code != wire.CodeSessionExpired && got.Code.Name() != code.String() {
			t.Errorf("%v is called %s", code, got.Code.Name())
		}
	}
}

func TestClientName(t *testing.T) {
	for _, c := range []struct {
		caller        env.Identity
		claimed, want string
	}{
		{env.Identity{Trusted: true}, "", wire.Anonymous},
		{env.Identity{Trusted: true}, "bob", "bob"},
		{env.Identity{Name: "alice"}, "", "alice"},
		{env.Identity{Name: "alice"}, "bob", ""},
		{env.Identity{}, "", ""},
	} {
		got, failure := ClientName(c.caller, c.claimed)
		if got != c.want || (c.want == "") != (failure.GetCode() == Code_CODE_DENIED) {
			t.Errorf("%+v as %q: %q, %v", c.caller, c.claimed, got, failure)
		}
	}
}

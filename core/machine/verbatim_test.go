package machine

import "testing"

func TestVerbatimReplies(t *testing.T) {
	if body, err := (Verbatim{}).EncodeReply(1, [][]byte{[]byte("a"), []byte("b")}); err != nil || string(body) != "a\nb" {
		t.Errorf("got %q, %v", body, err)
	}
	if body, err := (Verbatim{}).EncodeReply(1, nil); err == nil {
		t.Errorf("no reply at all was rendered as %q", body)
	}
}

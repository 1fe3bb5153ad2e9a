package api

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sequencer/sequencer/transport/wire"
)

// maxErrorBytes keeps a message that quotes its input within a gRPC trailer.
const maxErrorBytes = 1 << 10

// Errorf returns an Error, which is retryable if its code is.
func Errorf(code Code, format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	return &Error{
		Code:      code,
		Message:   Text(message[:min(len(message), maxErrorBytes)]),
		Retryable: code == Code_CODE_UNAVAILABLE || code == Code_CODE_OVERLOADED,
	}
}

// Unknown returns the Error of a request that may have been applied.
func Unknown(cause string) *Error {
	return Errorf(Code_CODE_OUTCOME_UNKNOWN, "the inputs may or may not have been applied (%s)", cause)
}

// Failure returns the bytes of a response, of any method, that has only its error.
func Failure(e *Error) []byte { return Encode(&SubmitResponse{Error: e}) }

// FailureIn returns the error of an encoded response of any method, or nil.
func FailureIn(response []byte) *Error {
	f := fieldReader{rest: response}
	if !f.seek(responseError) {
		return nil
	}
	e := new(Error)
	if proto.Unmarshal(f.bytes, e) != nil {
		return Errorf(Code_CODE_INTERNAL, "the gateway's error is malformed")
	}
	return e
}

// ErrorOf translates a refusal of the native protocol.
func ErrorOf(r *wire.Refusal) *Error { return Errorf(codeOf(r.Code), "%s", r.Reason) }

func codeOf(c wire.Code) Code {
	switch c {
	case wire.CodeNotLeader, wire.CodeUnavailable, wire.CodeOutOfOrder:
		return Code_CODE_UNAVAILABLE
	case wire.CodeOverloaded:
		return Code_CODE_OVERLOADED
	case wire.CodeInvalid:
		return Code_CODE_INVALID
	case wire.CodeTooLarge:
		return Code_CODE_TOO_LARGE
	case wire.CodeDenied:
		return Code_CODE_DENIED
	case wire.CodeSessionExpired:
		return Code_CODE_OUTCOME_UNKNOWN
	case wire.CodeKeyReused:
		return Code_CODE_KEY_REUSED
	case wire.CodeSeqConflict:
		return Code_CODE_SEQ_CONFLICT
	case wire.CodeTrimmed:
		return Code_CODE_TRIMMED
	case wire.CodeNotFound:
		return Code_CODE_NOT_FOUND
	default:
		return Code_CODE_INTERNAL
	}
}

// Name is the code as JSON and people spell it, such as "key-reused".
func (c Code) Name() string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(c.String(), "CODE_")), "_", "-")
}

func (e *Error) Error() string { return e.GetCode().Name() + ": " + e.GetMessage() }

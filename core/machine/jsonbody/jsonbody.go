// Package jsonbody decodes the JSON request bodies of an application's input
// codec, strictly and with errors that are fit to show to the sender. It does no
// I/O, and imports nothing of this module.
package jsonbody

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEmpty says that a body has nothing but white space.
var ErrEmpty = errors.New("the body is empty")

// Decode reads one JSON object into the struct that v points to. It allows a
// byte order mark and surrounding white space, and refuses unknown fields.
func Decode(body []byte, v any) error {
	body, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil || !utf8.Valid(body) {
		return errors.New("the body is not valid UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return explain(err)
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("the body goes on after its JSON object, which ends at byte %d", end)
	}
	return nil
}

// explain rewords the decoder's errors, which speak of Go types.
func explain(err error) error {
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.EOF):
		return ErrEmpty
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the body is not JSON: it ends too early")
	case errors.As(err, &syntax):
		return fmt.Errorf("the body is not JSON: %w at byte %d", err, syntax.Offset)
	case errors.As(err, &mismatch) && mismatch.Field == "":
		return fmt.Errorf("the body must be a JSON object (got %s)", mismatch.Value)
	case errors.As(err, &mismatch):
		field := mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
		return fmt.Errorf("%q must be %s (got %.60s)", field, describe(mismatch.Type), mismatch.Value)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}

func describe(t reflect.Type) string {
	zero := reflect.Zero(t)
	switch {
	case zero.CanInt():
		return fmt.Sprintf("a whole number that fits in %d bits", t.Bits())
	case zero.CanUint():
		return fmt.Sprintf("a whole number from 0 that fits in %d bits", t.Bits())
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Slice:
		return "an array"
	}
	return "an object"
}

package kit

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

func isNillable(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map, reflect.Func, reflect.Chan}, t.Kind())
}

func isNil(value any) bool {
	return value == nil || isNillable(reflect.TypeOf(value)) && reflect.ValueOf(value).IsNil()
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func isNumber(t reflect.Type) bool { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Float64 }

func isContext(t reflect.Type) bool { return t == reflect.TypeFor[context.Context]() }

// zero is a type's zero value, but a function that can be called.
func zero(t reflect.Type) reflect.Value {
	if t.Kind() == reflect.Func {
		return reflect.MakeFunc(t, func([]reflect.Value) []reflect.Value { return zeroResults(t) })
	}
	return reflect.Zero(t)
}

func zeroResults(function reflect.Type) (results []reflect.Value) {
	for t := range function.Outs() {
		results = append(results, zero(t))
	}
	return results
}

// fit gives a value a type, as the compiler would a constant. A string also
// makes bytes, or an error.
func fit(value any, t reflect.Type) (reflect.Value, error) {
	v := reflect.ValueOf(value)
	switch check, isCheck := value.(Check); {
	case isCheck && check.diff == nil:
		return zero(t), nil
	case value == nil && isNillable(t):
		return reflect.Zero(t), nil
	case value == nil || isCheck:
	case v.Type().AssignableTo(t):
		return v.Convert(t), nil
	case v.Type().PkgPath() != "":
	case v.Kind() == reflect.String && t == reflect.TypeFor[error]():
		return reflect.ValueOf(errors.New(v.String())).Convert(t), nil
	case v.Kind() == reflect.String && isBytes(t), v.Kind() == t.Kind() && v.CanConvert(t):
		return v.Convert(t), nil
	case isNumber(v.Type()) && isNumber(t):
		converted := v.Convert(t)
		wrapped := converted.CanUint() && v.CanInt() && v.Int() < 0 || converted.CanInt() && v.CanUint() && converted.Int() < 0
		if !wrapped && converted.Convert(v.Type()).Equal(v) || v.CanFloat() && converted.CanFloat() {
			return converted, nil
		}
	}
	return v, fmt.Errorf("%s cannot be a %v", show(value), t)
}

func rawText(value any) (string, bool) {
	switch v := reflect.ValueOf(value); {
	case value == nil:
	case v.Kind() == reflect.String:
		return v.String(), true
	case isBytes(v.Type()):
		return string(v.Bytes()), true
	}
	return "", false
}

func textOf(value any) (string, bool) {
	if text, ok := rawText(value); ok || isNil(value) {
		return text, ok
	}
	switch v := value.(type) {
	case error:
		return v.Error(), true
	case fmt.Stringer:
		return v.String(), true
	}
	return "", false
}

func clip(text string) string {
	const limit = 400
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(text[:limit], ""), len(text))
}

// show writes a value on one line.
func show(value any) string {
	if isNil(value) {
		return "nil"
	}
	if err, ok := value.(error); ok {
		return clip(fmt.Sprintf("error(%q)", err.Error()))
	}
	if text, ok := rawText(value); ok {
		if strings.Contains(text, `"`) && strconv.CanBackquote(text) {
			return clip("`" + text + "`")
		}
		return clip(strconv.Quote(text))
	}
	return clip(strings.ReplaceAll(fmt.Sprintf("%+v", value), "\n", " "))
}

func showAll(values ...any) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = show(v)
	}
	return strings.Join(texts, ", ")
}

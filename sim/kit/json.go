package kit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// JSON passes JSON with the structure and values of want, whatever its spacing
// and order of keys. In want, the strings "$any", "$string", "$number" and
// "$bool" stand for any such value, and a key "..." allows further keys in its
// object. A value that is neither a string nor bytes is marshalled first.
func JSON(want string) Check {
	wanted, wantErr := parseJSON([]byte(want))
	return Check{"JSON(" + want + ")", func(value any) string {
		if wantErr != nil {
			return fmt.Sprintf("the wanted JSON is malformed: %v", wantErr)
		}
		text, isText := rawText(value)
		if !isText {
			marshalled, err := json.Marshal(value)
			if err != nil {
				return err.Error()
			}
			text = string(marshalled)
		}
		got, err := parseJSON([]byte(text))
		if err != nil {
			return fmt.Sprintf("got %s, which is not JSON: %v", show(text), err)
		}
		if diffs := diffJSON("$", wanted, got); len(diffs) > 0 {
			return fmt.Sprintf("the JSON differs:\n  %s\nin %s", strings.Join(diffs, "\n  "), showJSON(got))
		}
		return ""
	}}
}

// parseJSON keeps numbers exact.
func parseJSON(text []byte) (value any, err error) {
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

func showJSON(value any) string {
	text, _ := json.Marshal(value) // it came from JSON
	return clip(string(text))
}

func diffJSON(path string, want, got any) (diffs []string) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return diffObjects(path, want, got)
		}
	case []any:
		if got, ok := got.([]any); ok {
			if len(got) != len(want) {
				diffs = append(diffs, fmt.Sprintf("%s: has %d elements, want %d", path, len(got), len(want)))
			}
			for i := range min(len(got), len(want)) {
				diffs = append(diffs, diffJSON(fmt.Sprintf("%s[%d]", path, i), want[i], got[i])...)
			}
			return diffs
		}
	}
	if sameScalar(want, got) {
		return nil
	}
	return []string{fmt.Sprintf("%s: got %s, want %s", path, showJSON(got), showJSON(want))}
}

func diffObjects(path string, want, got map[string]any) (diffs []string) {
	const further = "..."
	_, open := want[further]
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if value, has := got[key]; has {
			diffs = append(diffs, diffJSON(path+"."+key, want[key], value)...)
		} else if key != further {
			diffs = append(diffs, fmt.Sprintf("%s.%s: is missing, want %s", path, key, showJSON(want[key])))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(got)) {
		if _, wanted := want[key]; !wanted && !open {
			diffs = append(diffs, fmt.Sprintf("%s.%s: got %s, want no such key", path, key, showJSON(got[key])))
		}
	}
	return diffs
}

func sameScalar(want, got any) bool {
	if want == "$any" {
		return true
	}
	switch got := got.(type) {
	case string:
		return want == got || want == "$string"
	case bool:
		return want == got || want == "$bool"
	case json.Number:
		if want, ok := want.(json.Number); ok && want != got {
			a, okA := new(big.Rat).SetString(want.String())
			b, okB := new(big.Rat).SetString(got.String())
			return okA && okB && a.Cmp(b) == 0
		}
		return want == got || want == "$number"
	}
	return got == nil && want == nil
}

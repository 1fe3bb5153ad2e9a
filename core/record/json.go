package record

import (
	"encoding/json"
	"io"
	"time"
	"unicode/utf8"
)

// A JSONWriter writes records as JSON Lines. Bytes that are UTF-8 appear as a
// string under their name, and others in base64 under name_base64.
type JSONWriter struct {
	encoder *json.Encoder
	record  Record
}

type jsonRecord struct {
	Seq         uint64       `json:"seq"`
	Time        time.Time    `json:"time"`
	Kind        string       `json:"kind"`
	Client      string       `json:"client"`
	Number      uint64       `json:"number,omitempty"`
	Signature   []byte       `json:"signature,omitempty"`
	Input       *string      `json:"input,omitempty"`
	InputBase64 []byte       `json:"input_base64,omitempty"`
	Outputs     []jsonOutput `json:"outputs"`
	Overflow    bool         `json:"overflow,omitempty"`
	Raw         []byte       `json:"raw"`
}

type jsonOutput struct {
	Reply      bool    `json:"reply"`
	Data       *string `json:"data,omitempty"`
	DataBase64 []byte  `json:"data_base64,omitempty"`
}

// NewJSONWriter returns a JSONWriter that makes one Write to w for each record.
func NewJSONWriter(w io.Writer) *JSONWriter {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return &JSONWriter{encoder: encoder}
}

// Write writes the line for a record's raw bytes.
func (w *JSONWriter) Write(raw []byte) error {
	r := &w.record
	if err := r.Decode(raw); err != nil {
		return err
	}
	line := jsonRecord{Seq: r.Seq, Time: r.Time.UTC(), Kind: r.Kind.String(), Client: r.Client, Number: r.Number,
		Signature: r.Signature, Outputs: make([]jsonOutput, len(r.Outputs)), Overflow: r.Overflow, Raw: raw}
	line.Input, line.InputBase64 = TextOrBinary(r.Input)
	for i, o := range r.Outputs {
		line.Outputs[i].Reply = o.Reply
		line.Outputs[i].Data, line.Outputs[i].DataBase64 = TextOrBinary(o.Data)
	}
	return w.encoder.Encode(&line)
}

// TextOrBinary returns b as text if JSON can hold it so, and otherwise as it is.
// The other result is nil.
func TextOrBinary(b []byte) (text *string, binary []byte) {
	if utf8.Valid(b) {
		return new(string(b)), nil
	}
	return nil, b
}

package ctlcmd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sequencer/sequencer/cmd/internal/dircmd"
	"github.com/sequencer/sequencer/core/record"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/cli"
)

// This file reads what "verify" is given.

type verifyFlags struct {
	signerKeys, checkpointPaths, formerClusters []string

	clientsPath, journalPath, proofPath, startPath, fraudPath string
	inputText, inputPath                                      string
}

func (v *verification) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&v.signerKeys, "signer-key", nil, "the signer's public key, or a `file` of them; required")
	flags.StringVar(&v.options.Signers, "signers", "", "the signers' `addresses`, if they are not at --addr")
	flags.StringVar(&v.clientsPath, "client-keys", "", "`file` of the clients' public keys; every input must then be signed")
	flags.StringArrayVar(&v.formerClusters, "former-cluster", nil, "an `id` that a restored cluster had, and that older inputs are signed for")
	flags.StringArrayVar(&v.checkpointPaths, "checkpoint", nil, "`file` of a checkpoint to check against; may be repeated")
	flags.StringVar(&v.journalPath, "journal", "", "`path` of a data directory, a backup, or records as JSON Lines")
	flags.StringVar(&v.proofPath, "proof", "", "`file` of a record's proof, as JSON")
	flags.StringVar(&v.startPath, "start", "", "`file` of the proof of a trimmed journal's oldest record")
	flags.StringVar(&v.fraudPath, "fraud", "", "`file` of a fraud proof; exits with 0 if it holds")
	flags.StringVar(&v.inputText, "input", "", "the `bytes` that the record's input must be")
	flags.StringVar(&v.inputPath, "input-file", "", "`file` of those bytes")
	cobra.CheckErr(cmd.MarkFlagRequired("signer-key"))
	cmd.MarkFlagsMutuallyExclusive("input", "input-file")
	for _, other := range []string{"proof", "checkpoint", "client-keys", "start"} {
		cmd.MarkFlagsMutuallyExclusive("fraud", other)
	}
}

// exhibits are the contents of the files.
type exhibits struct {
	verifier     evidence.Verifier
	clients      *evidence.Registry
	checkpoints  []evidence.Checkpoint
	proof, start *evidence.Proof
	fraud        *evidence.Fraud
	input        []byte
	hasInput     bool
}

// load reads the files. Without a cluster, it takes the one that they speak of.
func (x *exhibits) load(cmd *cobra.Command, f *verifyFlags, cluster string) error {
	var problems []error
	read := func(flag, path string, parse func(file []byte) error) {
		if !cmd.Flags().Changed(flag) {
			return
		}
		file, err := os.ReadFile(path)
		if err == nil {
			if err = parse(file); err != nil {
				err = fmt.Errorf("%s: %w", path, err)
			}
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("--%s: %w", flag, err))
		}
	}
	for _, key := range f.signerKeys {
		if _, statErr := os.Stat(key); statErr != nil && strings.Count(key, "+") >= 2 {
			if err := x.addKeys([]byte(key)); err != nil {
				problems = append(problems, fmt.Errorf("--signer-key: %w", err))
			}
			continue
		}
		read("signer-key", key, x.addKeys)
	}
	for _, path := range f.checkpointPaths {
		read("checkpoint", path, x.addCheckpoint)
	}
	read("client-keys", f.clientsPath, func(file []byte) (err error) {
		x.clients, err = evidence.ParseRegistry(file)
		return err
	})
	read("proof", f.proofPath, parseJSON(&x.proof))
	read("start", f.startPath, parseJSON(&x.start))
	read("fraud", f.fraudPath, parseJSON(&x.fraud))
	x.input, x.hasInput = []byte(f.inputText), cmd.Flags().Changed("input")
	read("input-file", f.inputPath, func(file []byte) error {
		x.input, x.hasInput = file, true
		return nil
	})
	if cmd.Flags().Changed("journal") {
		if _, err := os.Stat(f.journalPath); err != nil {
			problems = append(problems, fmt.Errorf("--journal: %w", err))
		}
	}
	if len(problems) > 0 {
		return cli.Usagef("%w", errors.Join(problems...))
	}
	claimed, _ := x.anyCheckpoint().Unverified() // a bad one is objected to when it is opened
	x.verifier.Cluster = cmp.Or(cluster, claimed.Cluster)
	return nil
}

func (x *exhibits) addKeys(file []byte) error {
	keys, err := evidence.ParsePublicKeys(file)
	x.verifier.Keys = append(x.verifier.Keys, keys...)
	return err
}

func (x *exhibits) addCheckpoint(file []byte) error {
	c := evidence.Checkpoint(strings.TrimSpace(evidence.Text(file)) + "\n")
	x.checkpoints = append(x.checkpoints, c)
	_, err := c.Unverified()
	return err
}

func parseJSON[T any](into **T) func([]byte) error {
	return func(file []byte) error {
		*into = new(T)
		if err := json.Unmarshal([]byte(evidence.Text(file)), *into); err != nil {
			return fmt.Errorf("not a proof in JSON: %w", err)
		}
		return nil
	}
}

func (x *exhibits) anyCheckpoint() evidence.Checkpoint {
	switch {
	case x.proof != nil:
		return x.proof.Checkpoint
	case x.fraud != nil && x.fraud.Proof != nil:
		return x.fraud.Proof.Checkpoint
	case x.fraud != nil:
		return x.fraud.Checkpoint
	case len(x.checkpoints) > 0:
		return x.checkpoints[0]
	}
	return ""
}

// readJournal reads a directory, or a file as "tail --json" and /v1/records write it.
func readJournal(ctx context.Context, path string) evidence.Journal {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return dircmd.Journal(ctx, path)
	}
	return func(yield func([]byte, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		lines := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
		for n := 1; ; n++ {
			raw, err := nextRecord(lines)
			if errors.Is(err, io.EOF) {
				return
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				yield(nil, fmt.Errorf("%s: record %d: %w", path, n, err))
				return
			}
			if !yield(raw, nil) {
				return
			}
		}
	}
}

// nextRecord returns a line's raw bytes. Proofs cover only those, so it makes sure
// that the fields which people read say the same.
func nextRecord(lines *json.Decoder) ([]byte, error) {
	var line json.RawMessage
	if err := lines.Decode(&line); err != nil {
		return nil, err
	}
	var fields struct{ Raw []byte }
	if err := json.Unmarshal(line, &fields); err != nil || fields.Raw == nil {
		return nil, errors.New(`it is not an object with the record's bytes in base64, as "raw"`)
	}
	var rendered bytes.Buffer
	if err := record.NewJSONWriter(&rendered).Write(fields.Raw); err != nil {
		return nil, err
	}
	if bytes.Equal(line, bytes.TrimSpace(rendered.Bytes())) {
		return fields.Raw, nil
	}
	var shown, meant map[string]any
	if err := errors.Join(json.Unmarshal(line, &shown), json.Unmarshal(rendered.Bytes(), &meant)); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		if !reflect.DeepEqual(shown[name], meant[name]) && (name != "time" || !sameInstant(shown[name], meant[name])) {
			return nil, fmt.Errorf("its field %q is not what its raw bytes say", name)
		}
	}
	return fields.Raw, nil
}

func sameInstant(a, b any) bool {
	x, errX := time.Parse(time.RFC3339Nano, fmt.Sprint(a))
	y, errY := time.Parse(time.RFC3339Nano, fmt.Sprint(b))
	return errX == nil && errY == nil && x.Equal(y)
}

package ctlcmd

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequencer/sequencer/cmd/internal/show"
	"github.com/sequencer/sequencer/evidence"
	"github.com/sequencer/sequencer/internal/cli"
)

func (s *settings) keygenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen [NAME]",
		Short: "Make an Ed25519 key for a signer or a client",
		Long: `Make an Ed25519 key for a signer or a client. It writes NAME.key, which only you
can read, and NAME.pub, and prints the public key. It never replaces a file.

A client's key is named after the client, and its public key is a line of the file
that nodes and input gateways take as --client-keys. The default name is that of
the --out file, or else "signer".`,
		Example: `  seqctl keygen signer
  seqctl keygen alice --out keys/alice.key >> clients.txt`,
		Args: cobra.MaximumNArgs(1),
	}
	out := cmd.Flags().String("out", "", "the private key's `file`; the public key goes beside it, as .pub")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := "signer"
		if len(args) > 0 {
			name = args[0]
		} else if *out != "" {
			name = strings.TrimSuffix(filepath.Base(*out), ".key")
		}
		text, err := evidence.GenerateKey(rand.Reader, name)
		if err != nil {
			return cli.Usagef("%w", err)
		}
		key, err := evidence.ParsePrivateKey([]byte(text))
		if err != nil {
			return err
		}
		made := madeKey{Name: name, PublicKey: key.Public().String(), PrivateFile: cmp.Or(*out, filepath.Base(name)+".key")}
		made.PublicFile = strings.TrimSuffix(made.PrivateFile, ".key") + ".pub"
		if err := createFile(made.PrivateFile, text, 0o600); err != nil {
			return err
		}
		if err := createFile(made.PublicFile, made.PublicKey, 0o644); err != nil {
			return errors.Join(err, os.Remove(made.PrivateFile))
		}
		p := newPrinter(cmd, s.json)
		fmt.Fprintf(p.stderr, "wrote %s and %s\n", show.Text(made.PrivateFile), show.Text(made.PublicFile))
		return cmp.Or(p.result(made, "%s", made.PublicKey), p.Flush())
	}
	return cmd
}

type madeKey struct {
	Name        string `json:"name"`
	PublicKey   string `json:"public_key"`
	PrivateFile string `json:"private_file"`
	PublicFile  string `json:"public_file"`
}

func createFile(path, line string, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is left as it is", path)
	}
	if err != nil {
		return err
	}
	_, err = f.WriteString(line + "\n")
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

package trust

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

const (
	authorityName     = "ca"
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// clockSlack backdates certificates for machines whose clocks are behind.
	clockSlack = time.Hour

	privateMode = 0o600
	publicMode  = 0o644
)

// An Authority issues certificates into its directory. Each name has two files
// there, NAME.crt and NAME.key, and the authority's own name is "ca".
type Authority struct {
	dir  string
	pair *tls.Certificate
}

// OpenAuthority loads the authority in dir, or makes one if there is none.
func OpenAuthority(dir string) (*Authority, error) {
	a := &Authority{dir: dir}
	own := a.Config(authorityName)
	_, certErr := os.Stat(own.Cert)
	_, keyErr := os.Stat(own.Key)
	if errors.Is(certErr, fs.ErrNotExist) && errors.Is(keyErr, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		if err := a.sign(authorityName, authorityLifetime, &x509.Certificate{
			Subject:  pkix.Name{CommonName: "sequencer authority " + rand.Text()[:8]},
			KeyUsage: x509.KeyUsageCertSign,
			IsCA:     true, MaxPathLenZero: true,
		}); err != nil {
			return nil, err
		}
	}
	var err error
	if a.pair, err = loadKeyPair(own.Cert, own.Key); err != nil {
		return nil, err
	}
	return a, nil
}

// Config names the files of a certificate's holder.
func (a *Authority) Config(name string) Config {
	base := filepath.Join(a.dir, name)
	return Config{CA: filepath.Join(a.dir, authorityName+".crt"), Cert: base + ".crt", Key: base + ".key"}
}

// Issue writes a certificate for id, in place of any earlier one, and a key if
// it has none. With hosts, the holder may also serve under those names and IPs.
func (a *Authority) Issue(id env.Identity, hosts []string, lifetime time.Duration) error {
	if strings.EqualFold(id.Name, authorityName) || !filepath.IsLocal(id.Name) || strings.ContainsAny(id.Name, `/\`) {
		return fmt.Errorf("%q cannot name a certificate's files", id.Name)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: id.Name, OrganizationalUnit: rightNames(id)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if len(hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.sign(id.Name, lifetime, template)
}

func (a *Authority) sign(name string, lifetime time.Duration, template *x509.Certificate) error {
	files := a.Config(name)
	key, err := keyFor(files)
	if err != nil {
		return err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSlack), time.Now().Add(lifetime)
	template.BasicConstraintsValid = true
	issuer, issuerKey := template, crypto.PrivateKey(key)
	if a.pair != nil {
		issuer, issuerKey = a.pair.Leaf, a.pair.PrivateKey
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return fmt.Errorf("certificate for %q: %w", name, err)
	}
	return writeFile(files.Cert, os.O_TRUNC, publicMode, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))
}

// keyFor never replaces a key, so renewing changes one file and loses nothing.
func keyFor(files Config) (crypto.Signer, error) {
	if _, err := os.Stat(files.Key); err == nil {
		pair, err := loadKeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, fmt.Errorf("cannot renew with %s; remove it to get a new key: %w", files.Key, err)
		}
		return pair.PrivateKey.(crypto.Signer), nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // browsers take no Ed25519
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, writeFile(files.Key, os.O_EXCL, privateMode, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func writeFile(path string, flag int, mode fs.FileMode, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}

func rightNames(id env.Identity) (names []string) {
	for _, right := range id.Rights {
		names = append(names, string(right))
	}
	return names
}

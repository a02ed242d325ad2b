package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// authority is the root of Caddy's internal CA. All nodes share it, so each trusts the others.
type authority struct {
	certFile, keyFile string
	pool              *x509.CertPool
}

// CAFile is the root certificate of every node's HTTPS, in PEM. No trust store holds it.
func CAFile(t T) string {
	t.Helper()
	root, err := sharedAuthority()
	check(t, err)
	return root.certFile
}

var sharedAuthority = sync.OnceValues(func() (authority, error) {
	dir, err := runDir()
	if err != nil {
		return authority{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return authority{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Throw-away test root"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalECPrivateKey(key)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})

	root := authority{certFile: filepath.Join(dir, "root.crt"), keyFile: filepath.Join(dir, "root.key"), pool: x509.NewCertPool()}
	root.pool.AppendCertsFromPEM(certPEM)
	return root, errors.Join(certErr, keyErr, os.WriteFile(root.certFile, certPEM, 0o600), os.WriteFile(root.keyFile, keyPEM, 0o600))
})

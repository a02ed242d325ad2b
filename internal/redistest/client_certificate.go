package redistest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// NewClientCertificate makes a self-signed certificate for a client, followed by its key, in PEM.
func NewClientCertificate(t T) (certificate, key []byte) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	template.Subject.CommonName = rand.Text()
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

// trustedClient is the one certificate that all servers take.
var trustedClient struct {
	sync.Once
	certificate, key []byte
}

// trustClient writes the client's files, and gives a file that trusts it and the other servers.
func (s *Server) trustClient() (trusted string) {
	s.t.Helper()
	client := &trustedClient
	client.Do(func() { client.certificate, client.key = NewClientCertificate(s.t) })
	s.CertFile, s.KeyFile, trusted = filepath.Join(s.dir, "client.crt"), filepath.Join(s.dir, "client.key"), filepath.Join(s.dir, "trusted.pem")
	for path, content := range map[string][]byte{s.CertFile: client.certificate, s.KeyFile: client.key, trusted: slices.Concat(s.CA, client.certificate)} {
		must(s.t, os.WriteFile(path, content, 0o600))
	}
	return trusted
}

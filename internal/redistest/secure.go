package redistest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// The user of StartACL and StartCluster, who may touch only the keys that start with ACLPrefix.
const (
	ACLUser     = "gateway"
	ACLPassword = "gateway-password"
	ACLPrefix   = "tenant:"

	// aclRule allows what docs/storage.md says that the gateway needs.
	aclRule = "user " + ACLUser + " on >" + ACLPassword + " ~" + ACLPrefix + "* " +
		"+@read +@write +@scripting +@connection +time +cluster|slots +cluster|shards +cluster|myid -@dangerous"
)

// StartACL starts a server whose URL names ACLUser.
func StartACL(t T) *Server {
	t.Helper()
	s := start(t, setup{password: "admin-password", config: []string{
		"requirepass admin-password",
		aclRule,
	}})
	s.URL = "redis://" + ACLUser + ":" + ACLPassword + "@" + s.Addr
	return s
}

// StartTLS starts a server that speaks only TLS.
func StartTLS(t T) *Server {
	t.Helper()
	return start(t, setup{tls: true})
}

// secure borrows httptest's self-signed certificate, which is valid for 127.0.0.1.
func (s *Server) secure(port string, client *redis.Options) (config []string) {
	s.t.Helper()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(s.t, err)
	keyFile := filepath.Join(s.dir, "key.pem")
	s.URL, s.CAFile = "rediss://"+s.Addr, filepath.Join(s.dir, "cert.pem")
	s.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})
	must(s.t, os.WriteFile(s.CAFile, s.CA, 0o600))
	must(s.t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	client.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	client.TLSConfig.RootCAs.AddCert(lender.Certificate())
	return []string{
		"port 0", "tls-port " + port, "tls-auth-clients no",
		"tls-cert-file " + strconv.Quote(s.CAFile), "tls-key-file " + strconv.Quote(keyFile),
	}
}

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

	adminPassword = "admin-password"

	// aclRule allows what docs/storage.md says that the gateway needs.
	aclRule = "user " + ACLUser + " on >" + ACLPassword + " ~" + ACLPrefix + "* " +
		"+@read +@write +@scripting +@connection +time +cluster|slots +cluster|shards +cluster|myid -@dangerous +info"
)

// StartACL starts a server whose URL names ACLUser.
func StartACL(t T) *Server {
	t.Helper()
	s := start(t, setup{password: adminPassword, config: []string{"requirepass " + adminPassword, aclRule}})
	s.URL = "redis://" + ACLUser + ":" + ACLPassword + "@" + s.Addr
	return s
}

// StartTLS starts a server that speaks only TLS, and asks for no client certificate.
func StartTLS(t T) *Server {
	t.Helper()
	return start(t, setup{tls: true, config: []string{"tls-auth-clients no"}})
}

// StartMutualTLS starts a server with Redis's own default for TLS, which is to ask for a client certificate.
// StartSecureSentinel and StartSecureCluster ask for one too.
func StartMutualTLS(t T) *Server {
	t.Helper()
	return start(t, setup{tls: true, config: []string{"appendonly yes", "appendfsync no"}})
}

// The ACL user of StartSecureSentinel's sentinel.
const (
	SentinelUser     = "watcher"
	SentinelPassword = "watcher-password"
)

// StartSecureSentinel starts a master that has ACLUser, and returns its sentinel, which has SentinelUser. Both speak only TLS.
func StartSecureSentinel(t T) *Server {
	t.Helper()
	master := start(t, setup{tls: true, password: adminPassword, config: []string{"requirepass " + adminPassword, aclRule}})
	return master.watch(setup{tls: true, password: adminPassword, config: []string{
		"tls-replication yes", "sentinel auth-pass " + MasterName + " " + adminPassword, "requirepass " + adminPassword,
		"user " + SentinelUser + " on >" + SentinelPassword + " &* +@connection +subscribe +sentinel|get-master-addr-by-name +sentinel|sentinels",
	}})
}

// StartSecureCluster starts a Cluster of one master, which has ACLUser and speaks only TLS.
func StartSecureCluster(t T) *Server {
	t.Helper()
	s := start(t, setup{tls: true, password: adminPassword, config: []string{
		"cluster-enabled yes", "cluster-port " + freePort(t), "cluster-announce-ip 127.0.0.1", "tls-cluster yes", "requirepass " + adminPassword, aclRule,
	}})
	s.Do("cluster", "addslotsrange", 0, slots-1)
	s.await("its slots", func() bool { return s.says("cluster_state:ok", "cluster", "info") })
	return s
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
	trusted := s.trustClient()
	own, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	must(s.t, err)
	client.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{own}}
	client.TLSConfig.RootCAs.AddCert(lender.Certificate())
	return []string{
		"port 0", "tls-port " + port, "tls-client-cert-file " + strconv.Quote(s.CertFile), "tls-client-key-file " + strconv.Quote(s.KeyFile),
		"tls-cert-file " + strconv.Quote(s.CAFile), "tls-key-file " + strconv.Quote(keyFile), "tls-ca-cert-file " + strconv.Quote(trusted),
	}
}

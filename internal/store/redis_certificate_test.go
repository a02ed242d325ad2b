package store

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestRedisTakesAClientCertificateAndItsRenewal(t *testing.T) {
	t.Parallel()
	server, key := redistest.StartMutualTLS(t), Key{siteA, "token", "1"}
	options := RedisOptions{URL: server.URL, RootCAs: server.CA}
	without := newRedis(t, options)
	// Redis hangs up after its alert, and the reset may come first.
	eventually(t, "the advice", func() bool {
		err := without.Put(t.Context(), key, nil, 0)
		fails(t, err, ErrUnavailable, "")
		return strings.Contains(err.Error(), "with cert_file and key_file")
	})

	options.CertFile = filepath.Join(t.TempDir(), "both.pem")
	stranger, itsKey := redistest.NewClientCertificate(t)
	ok(t, os.WriteFile(options.CertFile, slices.Concat(stranger, itsKey), 0o600))
	r := newRedis(t, options)
	fails(t, r.Put(t.Context(), key, nil, 0), ErrUnavailable, "")
	equal(t, server.Do("dbsize"), "0")

	var renewed []byte
	for _, path := range []string{server.CertFile, server.KeyFile} {
		part, err := os.ReadFile(path)
		ok(t, err)
		renewed = append(renewed, part...)
	}
	ok(t, os.WriteFile(options.CertFile, renewed, 0o600))
	eventually(t, "the renewed certificate", func() bool { return r.Put(t.Context(), key, []byte("kept"), 0) == nil })
	equal(t, scan(t, r, siteA, "token"), []string{"1=kept"})

	_, err := NewRedis(RedisOptions{URL: "redis://" + server.Addr, CertFile: server.CertFile})
	fails(t, err, nil, "rediss://")
	for _, wrong := range []RedisOptions{{CertFile: server.CertFile}, {KeyFile: server.KeyFile}, {CertFile: server.CAFile, KeyFile: server.KeyFile}} {
		_, err = wrong.ClientCertificate()
		fails(t, err, nil, "key_file")
	}
}

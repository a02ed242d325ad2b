package store

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const defaultPrefix = "wpmcp:"

// RedisOptions says how to reach Redis.
type RedisOptions struct {
	// URL is redis://, rediss:// or unix://. With Sentinels or Cluster it gives only the scheme,
	// the credentials and the database, and may be empty.
	URL string
	// Username and Password override those in URL.
	Username, Password string
	// Prefix starts every key. Default: "wpmcp:".
	Prefix string
	// Master is the name under which Sentinels know the server.
	Master string
	// SentinelUsername and SentinelPassword are for the sentinels themselves.
	SentinelUsername, SentinelPassword string
	// Sentinels and Cluster are host:port addresses. At most one of them may be set.
	Sentinels, Cluster []string
	// RootCAs holds the PEM certificates to trust in place of the system's.
	RootCAs []byte
	// CertFile and KeyFile hold a client certificate and its key, in PEM. Without KeyFile, CertFile holds both.
	// They are read for each connection, so a renewal needs no reload.
	CertFile, KeyFile string
}

// ClientCertificate reads CertFile and KeyFile.
func (o RedisOptions) ClientCertificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(o.CertFile, cmp.Or(o.KeyFile, o.CertFile))
	if err != nil {
		return nil, fmt.Errorf("the client certificate for Redis cannot be used (%w); name a PEM certificate in cert_file and its unencrypted key in key_file", err)
	}
	return &pair, nil
}

// certificateHint explains the alert with which Redis, by default, ends a handshake without a client certificate.
func certificateHint(err error) error {
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate") {
		return fmt.Errorf("%w; give a client certificate that Redis trusts, with cert_file and key_file", err)
	}
	return err
}

func (o RedisOptions) check() error {
	switch {
	case strings.ContainsAny(o.Prefix, "{}"):
		return fmt.Errorf("the Redis prefix %q has a brace, which Redis Cluster reads as a hash tag; leave it out", o.Prefix)
	case len(o.Sentinels) > 0 && len(o.Cluster) > 0:
		return errors.New("both Redis Sentinel and Redis Cluster are named; keep one")
	case (o.Master == "") != (len(o.Sentinels) == 0):
		return errors.New("using Redis Sentinel takes both the master's name and the sentinels' addresses")
	case o.URL == "" && len(o.Sentinels)+len(o.Cluster) == 0:
		return errors.New("the Redis URL is empty; give one such as redis://localhost:6379")
	}
	for _, addresses := range [][]string{o.Sentinels, o.Cluster} {
		for _, address := range addresses {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return fmt.Errorf("the Redis address %q is not host:port", address)
			}
		}
	}
	return nil
}

func (o RedisOptions) parseURL() (*redis.Options, error) {
	parsed, err := redis.ParseURL(cmp.Or(strings.TrimSpace(o.URL), "redis://"))
	if err != nil {
		// The cause would quote parts of the URL, and they may be parts of its password.
		return nil, errors.New("the Redis URL must look like redis://[user:password@]host:port[/database], or start with rediss:// for TLS; percent-encode the password")
	}
	if len(o.Cluster) > 0 && parsed.DB != 0 {
		return nil, fmt.Errorf("the Redis URL names database %d, but Redis Cluster has only database 0; use a prefix instead", parsed.DB)
	}
	if len(o.RootCAs) > 0 {
		if parsed.TLSConfig == nil {
			return nil, errors.New("certificates to trust are given, but the Redis URL does not start with rediss://")
		}
		parsed.TLSConfig.RootCAs = x509.NewCertPool()
		if !parsed.TLSConfig.RootCAs.AppendCertsFromPEM(o.RootCAs) {
			return nil, errors.New("the certificates to trust for Redis hold no PEM certificate")
		}
	}
	if o.CertFile+o.KeyFile != "" {
		if parsed.TLSConfig == nil {
			return nil, errors.New("a client certificate is given, but the Redis URL does not start with rediss://")
		}
		parsed.TLSConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return o.ClientCertificate() }
	}
	return parsed, nil
}

// client returns a client that never sends a command twice, and a name for it that holds no password.
func (o RedisOptions) client() (redis.UniversalClient, string, error) {
	if err := o.check(); err != nil {
		return nil, "", err
	}
	parsed, err := o.parseURL()
	if err != nil {
		return nil, "", err
	}
	options := &redis.UniversalOptions{
		Addrs: []string{parsed.Addr}, DB: parsed.DB, TLSConfig: parsed.TLSConfig,
		Username: cmp.Or(o.Username, parsed.Username), Password: cmp.Or(o.Password, parsed.Password),
		MasterName: o.Master, SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
		MaxRetries: -1, DialerRetries: 1,
		DialTimeout: redisTimeout, ReadTimeout: redisTimeout, ContextTimeoutEnabled: true,
		// RESP2 spares a check for pushed messages before each reply.
		Protocol: 2, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	switch {
	case len(o.Cluster) > 0:
		options.Addrs, options.TLSConfig = o.Cluster, forAnyHost(options.TLSConfig)
		cluster := options.Cluster()
		// A frozen master sends no redirect, so only a reload finds its successor.
		cluster.ClusterStateReloadInterval = 2 * time.Second
		return redis.NewClusterClient(cluster), "Redis Cluster at " + strings.Join(o.Cluster, ", "), nil
	case len(o.Sentinels) > 0:
		options.Addrs, options.TLSConfig = o.Sentinels, forAnyHost(options.TLSConfig)
		// go-redis turns from a silent sentinel to the others only if its dial has time left after asking that one
		// twice, and it then waits for all of them. So the dial, which no caller waits out, has several timeouts.
		options.Dialer = redis.NewDialer(&redis.Options{DialTimeout: redisTimeout, TLSConfig: options.TLSConfig})
		options.DialTimeout = 5 * redisTimeout
		return redis.NewFailoverClient(options.Failover()), fmt.Sprintf("Redis master %q of the sentinels at %s", o.Master, strings.Join(o.Sentinels, ", ")), nil
	default:
		simple := options.Simple()
		simple.Network = parsed.Network
		return redis.NewClient(simple), "Redis at " + parsed.Addr, nil
	}
}

// Location names where the data is, and holds no password.
func (o RedisOptions) Location() string {
	parsed, err := o.parseURL()
	if err != nil {
		return ""
	}
	return fmt.Sprintln(parsed.Addr, parsed.DB, o.Master, o.Sentinels, o.Cluster, cmp.Or(o.Prefix, defaultPrefix))
}

// forAnyHost makes each server's certificate be checked against that server's own address.
func forAnyHost(config *tls.Config) *tls.Config {
	if config != nil {
		config.ServerName = ""
	}
	return config
}

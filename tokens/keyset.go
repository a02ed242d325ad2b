package tokens

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

const (
	keysFresh = 5 * time.Minute
	// keysStand is how long the last good keys outlive an outage of the provider.
	keysStand = 24 * time.Hour
	// refetchGap keeps made-up key ids from flooding the provider, and is the longest that a new key goes unseen.
	refetchGap = 5 * time.Second
)

var errNoKeys = errors.New("the provider's keys are not to be had")

// providerFetcher reaches private addresses too, since the operator and no client names the provider.
var providerFetcher = fetch.New([]netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)})

// KeySet is an identity provider's JWKS. It is fetched when it is needed, and has no timer.
type KeySet struct {
	issuer, url string
	log         atomic.Pointer[zap.Logger]
	held        atomic.Pointer[heldKeys]

	fetching sync.Mutex
	tried    time.Time
	failed   bool
}

type heldKeys struct {
	keyfunc.Keyfunc
	fetched time.Time
}

// NewKeySet does no I/O. With no url, the issuer's metadata names it.
func NewKeySet(issuer, url string) *KeySet { return &KeySet{issuer: issuer, url: url} }

// LogTo says where failures to fetch go. It comes before any use.
func (s *KeySet) LogTo(log *zap.Logger) { s.log.Store(log) }

// finder finds a token's key. Only a token whose key is not held waits for the provider.
func (s *KeySet) finder(ctx context.Context) jwt.Keyfunc {
	return func(token *jwt.Token) (any, error) {
		ctx := context.WithoutCancel(ctx)
		if held := s.held.Load(); held != nil && time.Since(held.fetched) < keysStand {
			if time.Since(held.fetched) > keysFresh && s.fetching.TryLock() {
				safe.Go(func() {
					defer s.fetching.Unlock()
					s.refetch(ctx)
				})
			}
			if key, err := held.Keyfunc.Keyfunc(token); err == nil {
				return key, nil
			}
		}
		s.fetching.Lock()
		defer s.fetching.Unlock()
		if s.refetch(ctx); s.failed {
			return nil, errNoKeys
		}
		return s.held.Load().Keyfunc.Keyfunc(token)
	}
}

// refetch needs s.fetching.
func (s *KeySet) refetch(ctx context.Context) {
	if time.Since(s.tried) < refetchGap {
		return
	}
	keys, err := s.fetch(ctx)
	if s.tried, s.failed = time.Now(), err != nil; s.failed {
		s.log.Load().Warn("the identity provider's keys could not be fetched", zap.String("issuer", s.issuer), zap.Error(err))
		return
	}
	s.held.Store(&heldKeys{Keyfunc: keys, fetched: s.tried})
}

func (s *KeySet) fetch(ctx context.Context) (keyfunc.Keyfunc, error) {
	address := s.url
	if address == "" {
		metadata, err := fetchMetadata(ctx, s.issuer)
		if err != nil {
			return nil, fmt.Errorf("%w; if the provider has no such document, set `jwks`", err)
		}
		if err := metadata.checkIssuer(s.issuer); err != nil {
			return nil, err
		}
		address = metadata.Keys
	}
	set, err := fetchJSON[jwkset.JWKSMarshal](ctx, address)
	if err != nil {
		return nil, err
	}
	storage, usable := jwkset.NewMemoryStorage(), false
	for _, raw := range set.Keys {
		// RFC 7517, section 5: a key that is not understood does not spoil the others.
		key, err := jwkset.NewJWKFromMarshal(raw, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
		if err == nil && raw.USE != jwkset.UseEnc && storage.KeyWrite(ctx, key) == nil {
			usable = true
		}
	}
	if !usable {
		return nil, fmt.Errorf("%s holds no public key for signatures", address)
	}
	return keyfunc.New(keyfunc.Options{Storage: storage})
}

type providerMetadata struct {
	Issuer string `json:"issuer"`
	Keys   string `json:"jwks_uri"`
}

func fetchMetadata(ctx context.Context, base string) (providerMetadata, error) {
	return fetchJSON[providerMetadata](ctx, strings.TrimSuffix(base, "/")+"/.well-known/openid-configuration")
}

// checkIssuer is RFC 8414, section 3.3.
func (p providerMetadata) checkIssuer(issuer string) error {
	if p.Issuer != issuer {
		return fmt.Errorf("the provider's metadata names the issuer %.200q; write `issuer` exactly so", p.Issuer)
	}
	return nil
}

func fetchJSON[T any](ctx context.Context, address string) (value T, err error) {
	if err := CheckProviderURL(address); err != nil {
		return value, err
	}
	response, err := providerFetcher.Get(ctx, address, fetch.Options{Accept: "application/json", Timeout: 5 * time.Second})
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(response.Body, &value); err != nil {
		return value, fmt.Errorf("reading %s: %w", address, err)
	}
	return value, nil
}

// CheckProviderURL refuses an address from which somebody on the network could serve keys of their own.
func CheckProviderURL(address string) error {
	if u, err := url.Parse(address); err == nil && (u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && IsLoopback(u.Hostname())) {
		return nil
	}
	return fmt.Errorf("%q is not an https URL, which keys must come from; http is for loopback alone", address)
}

// IsLoopback reports whether a URL's host name means the machine that looks it up.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), ".localhost")
}

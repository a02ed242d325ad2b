package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"maps"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// jwtKey is one of an identity provider's signing keys.
type jwtKey struct {
	id      string
	method  jwt.SigningMethod
	private any
	public  rig.Args
}

var jwtBase64 = base64.RawURLEncoding.EncodeToString

func jwtRSA(id string) jwtKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return jwtKey{id, jwt.SigningMethodRS256, key, rig.Args{"kty": "RSA", "kid": id, "n": jwtBase64(key.N.Bytes()), "e": jwtBase64(big.NewInt(int64(key.E)).Bytes())}}
}

func jwtEC(id string) jwtKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	point, _ := key.PublicKey.Bytes()
	return jwtKey{id, jwt.SigningMethodES256, key, rig.Args{"kty": "EC", "crv": "P-256", "kid": id, "x": jwtBase64(point[1:33]), "y": jwtBase64(point[33:])}}
}

func TestJWTDoor(t *testing.T) {
	t.Parallel()
	site, host := rig.NewSite(t), newOAuthHost(t)
	old, next := jwtRSA("old"), jwtEC("next")
	publish := func(key jwtKey) {
		host.documents.Store("/keys", rig.Encode(t, rig.Args{"keys": []rig.Args{{"kty": "AKP", "kid": "of a kind unknown"}, key.public}}))
	}
	publish(old)
	host.documents.Store("/.well-known/openid-configuration", rig.Encode(t, rig.Args{"issuer": host.URL, "jwks_uri": host.URL + "/keys"}))
	config := func(lines ...string) rig.Config {
		return rig.Config{Env: host.env, Options: allowAll + "\nauth jwt\nlockout ip 20 5m\njwt {\n" + strings.Join(lines, "\n") + "\n}"}
	}
	node := site.Serve(config("issuer " + host.URL))
	signed := func(key jwtKey, changes jwt.MapClaims) rig.Client {
		claims := jwt.MapClaims{"iss": host.URL, "aud": site.URL + "/mcp", "sub": "auth0|Erika", "exp": time.Now().Add(time.Hour).Unix(), "jti": rand.Text()}
		maps.Copy(claims, changes)
		maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
		token := jwt.NewWithClaims(key.method, claims)
		token.Header["kid"] = key.id
		if crit, ok := claims["crit"]; ok {
			token.Header["crit"] = crit
		}
		text, err := token.SignedString(key.private)
		rig.Equal(t, "signing", err, nil)
		return node.Client().Bearer(text)
	}
	link := func(user rig.User, flags ...string) rig.Output {
		return node.WpmcpInput(user.AppPassword+"\n", append([]string{"link", "--site", site.URL, "--user", user.Login}, flags...)...)
	}
	node.Client().Get("/.well-known/oauth-protected-resource/mcp").JSON().Want(rig.Args{"authorization_servers": []string{host.URL}})
	node.Client().Get("/.well-known/oauth-authorization-server").Expect(404)
	rig.Equal(t, "fetches before any JWT", host.hits.Load(), 0)

	agent := signed(old, nil)
	agent.RPC("ping", nil).Expect(403, "not_linked", "auth0|Erika", "caddy wpmcp link")
	link(site.Editor).Fails("--subject")
	link(site.Subscriber, "--subject", "s").Fails("edit_posts")
	link(site.Editor, "--subject", " auth0|Erika ", "--tiers", "read,write", "--json").JSON().Want(rig.Args{"door": "jwt", "subject": "auth0|Erika", "user": site.Editor.Login})
	agent.Call("create_post", rig.Args{"title": "x"})
	node.Record(rig.Args{"tool": "create_post", "door": "jwt", "user": site.Editor.Login})

	for _, row := range []struct {
		claims jwt.MapClaims
		writes bool
	}{
		{jwt.MapClaims{"scope": "openid profile", "aud": []string{"another", site.URL + "/mcp"}}, true},
		{jwt.MapClaims{"scope": "wp:read wp:write wp:publish wp:dangerous"}, true},
		{jwt.MapClaims{"scope": "openid wp:read"}, false},
		{jwt.MapClaims{"scp": []string{"wp:read"}}, false},
		{jwt.MapClaims{"scope": "api/wp:read"}, false},
		{jwt.MapClaims{"scope": "wp:read wp:write", "permissions": []string{"wp:read"}}, false},
		{jwt.MapClaims{"scp": "wp:misspelt"}, false},
	} {
		tools := strings.Join(signed(old, row.claims).Tools(), " ")
		rig.Equal(t, "whether it writes with "+rig.Encode(t, row.claims), strings.Contains(tools, "create_post"), row.writes)
	}
	signed(old, jwt.MapClaims{"scope": "wp:write wp:publish"}).CallError("create_post", rig.Args{"title": "x", "status": "publish"}, "not granted")

	node.Wpmcp("client", "ban", "agent-app").OK()
	for _, claim := range []string{"client_id", "azp", "cid", "appid"} {
		signed(old, jwt.MapClaims{claim: "agent-app"}).RPC("ping", nil).Expect(403, "client_banned")
	}

	for reason, claims := range map[string]jwt.MapClaims{
		"wrong_audience": {"aud": "https://other.test/mcp"}, "wrong_issuer": {"iss": host.URL + "/"}, "bad_claims": {"exp": nil},
		"expired": {"exp": time.Now().Add(-time.Minute).Unix()}, "not_yet_valid": {"nbf": time.Now().Add(time.Hour).Unix()},
		"not_an_access_token": {"at_hash": "x"},
	} {
		for range 21 { // None of these is a guess.
			signed(old, claims).RPC("ping", nil).Expect(401, reason)
		}
	}
	signed(old, jwt.MapClaims{"aud": nil}).RPC("ping", nil).Expect(401, "bad_claims")
	signed(old, jwt.MapClaims{"crit": []string{"b64"}}).RPC("ping", nil).Expect(401, "crit")
	signed(old, jwt.MapClaims{"sub": nil}).RPC("ping", nil).Expect(401, "bad_claims")
	signed(old, jwt.MapClaims{"sub": "auth0|erika"}).RPC("ping", nil).Expect(403, "not_linked")
	for _, key := range []jwtKey{
		jwtRSA("old"), next, {id: "old", method: jwt.SigningMethodPS256, private: old.private},
		{id: "old", method: jwt.SigningMethodHS256, private: []byte(old.public["n"].(string))},
		{id: "old", method: jwt.SigningMethodNone, private: jwt.UnsafeAllowNoneSignatureType},
	} {
		signed(key, nil).RPC("ping", nil).Expect(401, "bad_token")
	}

	publish(next)
	rig.Eventually(t, "the provider's new key", func() bool {
		time.Sleep(time.Second)
		return signed(next, nil).From("127.0.0.2").RPC("ping", nil).Status == 200
	})
	signed(old, nil).RPC("ping", nil).Expect(401, "bad_token")

	// Linking again replaces the link, also for a JWT that is in use. The keys outlast a reload and an outage.
	agent = signed(next, nil)
	agent.RPC("ping", nil).Expect(200)
	rig.Contains(t, link(site.Author, "--subject", "auth0|Erika").OK().Stderr, "linked before")
	rig.Equal(t, "the first user's passwords", site.AppPasswords(site.Editor), []string{"Tests"})
	agent.CallError("create_post", rig.Args{"title": "x"}, "not granted")
	host.refusing.Store(true)
	node.Reload(config("issuer " + host.URL))
	agent.RPC("ping", nil).Expect(200)
	node.Reload(config("issuer "+host.URL, "algorithms rs256"))
	agent.RPC("ping", nil).Expect(401, "RS256")

	// A link is of one issuer.
	other := config("issuer urn:other", "audience wordpress", "jwks "+host.URL+"/keys")
	node.Reload(other)
	stranger := signed(next, jwt.MapClaims{"iss": "urn:other", "aud": "wordpress"})
	stranger.RPC("ping", nil).Expect(503, "provider_down")
	node.Logged("keys could not be fetched")
	host.refusing.Store(false)
	rig.Eventually(t, "the provider's return", func() bool { return stranger.RPC("ping", nil).Status != 503 })
	stranger.RPC("ping", nil).Expect(403, "not_linked")

	node.Reload(config("issuer "+host.URL, "id_tokens on", "scope_prefix api://a/", "scopes offline_access wp:read"))
	rig.Contains(t, node.Client().RPC("ping", nil).Header.Get("WWW-Authenticate"), `scope="offline_access api://a/wp:read"`)
	node.Client().Get("/.well-known/oauth-protected-resource/mcp").JSON().Want(rig.Args{"scopes_supported": []string{"offline_access", "api://a/wp:read"}})
	agent.RPC("ping", nil).Expect(200)
	signed(next, jwt.MapClaims{"at_hash": "x"}).RPC("ping", nil).Expect(200)
	node.Wpmcp("connection", "revoke", "--all").OK()
	agent.RPC("ping", nil).Expect(401, "revoked", "caddy wpmcp link")
	for _, request := range site.Requests() {
		rig.Lacks(t, rig.Encode(t, request.Header), "eyJ")
	}
	node.Reload(config("issuer " + host.URL + "/"))
	agent.RPC("ping", nil).Expect(503, "provider_down")
	node.Logged("metadata names the issuer")
	node.Reload(rig.Config{})
	link(site.Editor, "--subject", "s").Fails("`jwt` block")
}

package caddymcp

import (
	"cmp"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// readOAuth reads:
//
//	oauth {
//		registration on|off
//		metadata_documents on|off
//		advertise_iss on|off
//		client <id> {
//			name <text>
//			redirect_uris <URI>…
//			secret <secret>
//		}
//		only_clients <document URL>…
//		redirect_hosts <host>…
//		max_age <duration>
//		refresh_grace <duration> | off
//		trust client|redirect_uri <which> (<range>… | any | <ip source>)
//	}
func (h *Handler) readOAuth(d *caddyfile.Dispenser, _ []string) error {
	o := new(OAuth)
	h.OAuth = o
	var trustLines []caddyfile.Token
	err := options{
		"registration":       one("on|off", &o.Registration),
		"metadata_documents": one("on|off", &o.MetadataDocuments),
		"advertise_iss":      one("on|off", &o.AdvertiseISS),
		"client":             {syntax: "<id> { redirect_uris <URI>… }", least: 1, most: 1, repeats: true, read: o.readClient},
		"only_clients":       list("<document URL>…", &o.OnlyClients),
		"redirect_hosts":     list("<host>…", &o.RedirectHosts),
		"max_age":            one("<duration>", &o.MaxAge),
		"refresh_grace":      one("<duration> | off", &o.RefreshGrace),
		"trust": {syntax: "client|redirect_uri <which> <range>…", least: 3, most: many, repeats: true, read: func(d *caddyfile.Dispenser, words []string) error {
			trustLines = append(trustLines, d.Token())
			return o.readTrust(d, words)
		}},
	}.readBlock(d, func() error {
		v := &values{expand: unexpanded}
		o.server(v)
		return v.err
	})
	// A client may come after the line that trusts it.
	for i := 0; err == nil && i < len(o.Trust); i++ {
		err = atLine(o.checkTrust(o.Trust[i]), trustLines[i])
	}
	return err
}

func (o *OAuth) readClient(d *caddyfile.Dispenser, words []string) error {
	client := OAuthClient{ID: words[0]}
	err := options{
		"name":          sentence(&client.Name),
		"redirect_uris": list("<URI>…", &client.RedirectURIs),
		"secret":        one("<secret>", &client.Secret),
	}.readBlock(d, nil)
	o.Clients = append(o.Clients, client)
	return err
}

func (o *OAuth) readTrust(d *caddyfile.Dispenser, words []string) error {
	trust := new(ClientTrust)
	which := map[string]*string{"client": &trust.Client, "redirect_uri": &trust.RedirectURI}[strings.ToLower(words[0])]
	if which == nil {
		return d.Err("write `trust client <id> <range>…` or `trust redirect_uri <URI> <range>…`")
	}
	*which, o.Trust = words[1], append(o.Trust, trust)
	err := addressList(&trust.IPs, &trust.SourcesRaw).read(d, words[2:])
	v := &values{expand: withoutPlaceholders}
	v.addresses("trust", trust.IPs, nil)
	return cmp.Or(err, atLine(v.err, d.Token()))
}

// readJWT reads:
//
//	jwt {
//		issuer <issuer>
//		audience <audience>
//		jwks <URL>
//		id_tokens on|off
//		algorithms <name>…
//		header <name>
//		scopes <scope>…
//		scope_prefix <text>
//		groups_claim <name>
//		group <group> <tier>…
//		self_link on|off
//	}
func (h *Handler) readJWT(d *caddyfile.Dispenser, _ []string) error {
	h.JWT = new(JWT)
	return options{
		"issuer":     one("<issuer>", &h.JWT.Issuer),
		"audience":   one("<audience>", &h.JWT.Audience),
		"jwks":       one("<URL>", &h.JWT.JWKS),
		"id_tokens":  one("on|off", &h.JWT.IDTokens),
		"algorithms": list("<name>…", &h.JWT.Algorithms),

		"header":       one("<name>", &h.JWT.Header),
		"scopes":       list("<scope>…", &h.JWT.Scopes),
		"scope_prefix": one("<text>", &h.JWT.ScopePrefix),
		"groups_claim": one("<name>", &h.JWT.GroupsClaim),
		"group":        ceilingOption("<group>", &h.JWT.Groups),
		"self_link":    one("on|off", &h.JWT.SelfLink),
	}.readBlock(d, nil)
}

package caddymcp

import (
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// oauthOptions reads the two blocks, which docs/oauth.md describes.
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
//	jwt {
//		issuer <issuer>
//		audience <audience>
//		jwks <URL>
//		algorithms <name>…
//	}
func (h *Handler) oauthOptions() options {
	return options{"oauth": {syntax: "{ <option>… }", read: h.readOAuth}, "jwt": {syntax: "{ issuer <issuer> … }", read: h.readJWT}}
}

// unexpanded leaves placeholders for the load to fill in.
func unexpanded(_, text string) (string, error) { return text, nil }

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
		_, err := o.server(unexpanded)
		return err
	})
	// A client may come after the line that trusts it.
	for i := 0; err == nil && i < len(o.Trust); i++ {
		if err = o.checkTrust(o.Trust[i]); err != nil {
			err = atLine(err, trustLines[i])
		}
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
	var own Handler
	if err := own.readTrustedIPs(d, words[2:]); err != nil {
		return err
	}
	*which, trust.IPs, trust.SourcesRaw = words[1], own.TrustedIPs, own.TrustedSourcesRaw
	o.Trust = append(o.Trust, trust)
	if _, err := own.trust((&values{fill: withoutPlaceholders}).words(trust.IPs)); err != nil {
		return d.WrapErr(err)
	}
	return nil
}

func (h *Handler) readJWT(d *caddyfile.Dispenser, _ []string) error {
	h.JWT = new(JWT)
	err := options{
		"issuer":     one("<issuer>", &h.JWT.Issuer),
		"audience":   one("<audience>", &h.JWT.Audience),
		"jwks":       one("<URL>", &h.JWT.JWKS),
		"algorithms": list("<name>…", &h.JWT.Algorithms),
	}.readBlock(d, nil)
	if err != nil {
		return err
	}
	if _, _, err := h.JWT.door(unexpanded); err != nil {
		return d.WrapErr(err)
	}
	return nil
}

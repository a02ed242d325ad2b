package caddymcp

import (
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/go-json-experiment/json"
)

func TestOAuthOptionsGiveTheirJSONTwin(t *testing.T) {
	h := new(Handler)
	err := h.UnmarshalCaddyfile(caddyfile.NewTestDispenser(`wordpress_mcp {
		allow write
		oauth {
			trust client desk 192.0.2.0/24
			trust redirect_uri https://chatgpt.com/oauth/* static 198.51.100.0/24
			client desk {
				name Help desk
				redirect_uris http://localhost/callback
				secret {env.DESK}
			}
			registration Off
			metadata_documents on
			advertise_iss off
			only_clients https://claude.ai/oauth/*
			redirect_hosts claude.ai, cursor://
			max_age 90d
			refresh_grace off
		}
		jwt {
			issuer {env.ISSUER}
			audience wordpress
			jwks https://id.example.com/keys
			algorithms es256
		}
	}`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"oauth":{"registration":"Off","metadata_documents":"on","advertise_iss":"off",` +
		`"clients":[{"id":"desk","name":"Help desk","redirect_uris":["http://localhost/callback"],"secret":"{env.DESK}"}],` +
		`"only_clients":["https://claude.ai/oauth/*"],"redirect_hosts":["claude.ai","cursor://"],"max_age":"90d","refresh_grace":"off",` +
		`"trust":[{"client":"desk","ips":["192.0.2.0/24"]},` +
		`{"redirect_uri":"https://chatgpt.com/oauth/*","ip_sources":[{"ranges":["198.51.100.0/24"],"source":"static"}]}]},` +
		`"jwt":{"issuer":"{env.ISSUER}","audience":"wordpress","jwks":"https://id.example.com/keys","algorithms":["es256"]}}`
	if got, err := json.Marshal(h.OAuthOptions); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAMistakeInOAuthOptionsGivesTheFix(t *testing.T) {
	const public = "client cli {\nredirect_uris http://localhost/cb\n}\n"
	for mistake, fix := range map[string]string{
		"oauth {\nregistration maybe\n}":                                                "write on or off",
		"oauth {\nmax_age soon\n}":                                                      "a duration such as",
		"oauth {\nredirect_hosts https://claude.ai/cb\n}":                               "with no port or path",
		"oauth {\nonly_clients Claude\n}":                                               "the URLs of metadata documents",
		"oauth {\nonly_clients https://a.example/c\nregistration on\n}":                 "turns registration off",
		"oauth {\nclient cli\n}":                                                        "needs `redirect_uris`",
		"oauth {\n" + public + public + "}":                                             "given twice",
		"oauth {\nclient cli {\nredirect_uris http://a.example/cb\n}\n}":                "use https",
		"oauth {\nclient cli {\nredirect_uris https://a.example/cb\nsecret short\n}\n}": "at least 16 characters",
		"oauth {\ntrust Claude 192.0.2.1 192.0.2.2\n}":                                  "trust client <id>",
		"oauth {\ntrust client Claude 192.0.2.1\n}":                                     "chooses its own name",
		"oauth {\n" + public + "trust client cli 192.0.2.1\n}":                          "give it a `secret`",
		"oauth {\ntrust redirect_uri https://localhost/cb 192.0.2.1\n}":                 "any program could receive",
		"oauth {\ntrust redirect_uri https://a.example/cb everywhere\n}":                "not an address",
		"auth token\noauth":                                                             "add oauth to `auth`",
		"auth jwt":                                                                      "needs a `jwt` block",
		"jwt":                                                                           "needs `issuer`",
		"jwt {\nissuer http://id.example.com\n}":                                        "not an https URL",
		"jwt {\nissuer https://id.example.com\nalgorithms HS256\n}":                     "choose from RS256",
	} {
		if _, err := adapt(":80 {\nwordpress_mcp {\n" + mistake + "\n}\n}"); err == nil || !strings.Contains(err.Error(), fix) || !strings.Contains(err.Error(), "Caddyfile:") {
			t.Errorf("%q gave %v, want its line and %q", mistake, err, fix)
		}
	}
}

package field

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func TestTheSitesOwnContactDetailsAreContent(t *testing.T) {
	const page = "Write to Bakery@mail.example, or call 020 7946 0000. Joann@mail.example bakes."
	for meta, want := range map[string]string{
		`{"contact_email":"Info@bakery.example"}`:                             "",
		`{"a":"Ask info@bakery.example."}`:                                    "",
		`{"email":"bakery@mail.example"}`:                                     "",
		`{"phone":"020 7946 0000"}`:                                           "",
		`{"a":"[{\"url\":\"mailto:a@b.example\",\"x\":\"\\nA@b.example\"}]"}`: "",
		`{"a":"info@bakery.example, ann@mail.example"}`:                       `{"a":"info@bakery.example, [hidden]"}`,
		`{"email":"ann@mail.example,info@bakery.example"}`:                    `{"email":"[hidden]"}`,
		`{"a":"x@notbakery.example x@bakery.example.net"}`:                    `{"a":"[hidden] [hidden]"}`,
		`{"phone":"020 7946 0001","first_name":"Joann"}`:                      `{"phone":"[hidden]","first_name":"[hidden]"}`,
		`{"password":"info@bakery.example","a":"203.0.113.9"}`:                `{"a":"[hidden]"}`,
	} {
		if want == "" {
			want = meta
		}
		if got := MaskContent(Map{"meta": []byte(meta)}, policy.Hidden, "www.bakery.example", page)["meta"]; string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", meta, got, want)
		}
	}
}

package policy

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestExposureFollowsPrivacyTierAndReveal(t *testing.T) {
	for name, want := range map[string][2]Exposure{"": {Masked, Revealed}, "Strict": {Masked, Masked}, "OFF": {Revealed, Revealed}} {
		privacy, err := ParsePrivacy(name)
		if got := [2]Exposure{privacy.Exposure(true, false), privacy.Exposure(true, true)}; err != nil || got != want {
			t.Errorf("%q: got %v, %v", name, got, err)
		}
		if privacy.Exposure(false, true) != Hidden {
			t.Errorf("%s shows personal data without pii", privacy)
		}
	}
	if _, err := ParsePrivacy("on"); err == nil {
		t.Error("an unknown privacy was accepted")
	}
}

func TestMaskText(t *testing.T) {
	for text, want := range map[string]string{
		"Write to “jane.doe+x@example.co.uk”.":                  "Write to “j***@example.co.uk”.",
		"?to=jane%40example.com and jo@example.com":             "?to=j***@example.com and ***@example.com",
		"jürgen@müller.example":                                 "j***@müller.example",
		"from 203.0.113.7. Then ip:203.0.113.8:443":             "from 203.0.*.*. Then ip:203.0.*.*:443",
		"[2001:db8::7]:80, IP:2001:db8::8 ::ffff:1.2.3.4":       "[2001:db8:*]:80, IP:2001:db8:* 1.2.*.*",
		"define( 'DB_PASSWORD', 'a\\'b c' );":                   "define( 'DB_PASSWORD', '[removed]' );",
		`a:1:{s:7:"api_key";s:3:"abc";}`:                        `a:1:{s:7:"api_key";s:3:"[removed]";}`,
		"SMTP_PASS=abc\n?user_login=jane&x=1":                   "SMTP_PASS=[removed]\n?user_login=j***&x=1",
		"1\t$P$Babcdefghijklmnopqrstuvwxyz0123\tx":              "1\t[removed]\tx",
		"//example.com/avatar/0123456789abcdef0123456789abcdef": "//example.com/avatar/[hidden]",
	} {
		if got := Masked.Text(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
	const harmless = `logo@2x.png at 12:30:45 in 6.1.17, 1.2.3.4.5, Face::add, a::before, @jane, $5, ['email', 'name'], a password: long`
	if got := Hidden.Text(harmless); got != harmless {
		t.Errorf("got %s", got)
	}
}

func TestMaskJSON(t *testing.T) {
	const user = `{"ID":12345678901234567890,"userLogin":"jane","user_pass":"x","emails":["jane@example.com"],` +
		`"comment_author_IP":"203.0.113.7","User-Agent":"Mozilla/5.0 (X11)","has_password":true,"version":"1.2.3.4"}`
	for _, c := range []struct {
		exposure    Exposure
		value, want string
	}{
		{Hidden, user, `{"ID":12345678901234567890,"userLogin":"[hidden]","emails":["[hidden]"],` +
			`"comment_author_IP":"[hidden]","User-Agent":"[hidden]","has_password":true,"version":"1.2.3.4"}`},
		{Masked, user, `{"ID":12345678901234567890,"userLogin":"j***","emails":["j***@example.com"],` +
			`"comment_author_IP":"203.0.*.*","User-Agent":"Mozilla/***","has_password":true,"version":"1.2.3.4"}`},
		{Revealed, user, strings.Replace(user, `"user_pass":"x",`, "", 1)},
		{Revealed, `[{"option_name":"stripe_secret_key","option_value":"x"},{"option_name":"blogname","option_value":"y"}]`,
			`[{"option_name":"stripe_secret_key"},{"option_name":"blogname","option_value":"y"}]`},
		{Hidden, `{"ann@example.com":1,"bob\u0040example.com":2}`, `{"[hidden] #1":1,"[hidden] #2":2}`},
		{Masked, `{"text":"{\"token\":{\"a\":1},\"phone\":5551234}"}`, `{"text":"{\"phone\":\"5***\"}"}`},
		{Hidden, `{"file":"{ \"a\": 1 }\n","next_page_token":"p2","total_tokens":3}`, `{"file":"{ \"a\": 1 }\n","next_page_token":"p2","total_tokens":3}`},
		{Hidden, `"[note] ann@example.com"`, `"[note] [hidden]"`},
	} {
		if got, err := c.exposure.JSON(jsontext.Value(c.value)); err != nil || string(got) != c.want {
			t.Errorf("%s\n got %s, %v\nwant %s", c.value, got, err, c.want)
		}
	}
	for _, broken := range []string{``, `{"a":`, `[1,]`, `1 2`, `]`, strings.Repeat("[", 100_000)} {
		if _, err := Masked.JSON(jsontext.Value(broken)); err == nil {
			t.Errorf("%.20q was accepted", broken)
		}
	}
}

func FuzzMaskHidesAnAddressWhateverSurroundsIt(f *testing.F) {
	for _, seed := range []string{"", `"password":"\\`, "api_key=", `{"a":["`, "$P$", "::1.2.3.", "\xff@"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const email, ip = "jane@example.com", "203.0.113.7"
		if strings.Contains(before+after, "jane") || strings.Contains(before+after, "203") {
			return
		}
		value, _ := jsontext.AppendQuote(nil, before+" "+email+" "+ip+" "+after) // It repairs invalid UTF-8.
		masked, err := Hidden.JSON(value)
		if err != nil || !masked.IsValid() || strings.Contains(string(masked), email) || strings.Contains(string(masked), ip) {
			t.Errorf("%s became %s, %v", value, masked, err)
		}
	})
}

func BenchmarkMaskJSON(b *testing.B) {
	row := `{"id":1,"title":"An ordinary title","email":"jane@example.com","note":"Seen from 203.0.113.7 on Monday."}`
	value := jsontext.Value("[" + strings.Repeat(row+",", 9999) + row + "]")
	b.SetBytes(int64(len(value)))
	for b.Loop() {
		if _, err := Masked.JSON(value); err != nil {
			b.Fatal(err)
		}
	}
}

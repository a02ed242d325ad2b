package caddymcp

import (
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
)

func init() {
	httpcaddyfile.RegisterDirective(moduleName, parseDirective)
	// After map and root, which feed it. Before rewrite, try_files and handle, which would take its requests to PHP.
	httpcaddyfile.RegisterDirectiveOrder(moduleName, httpcaddyfile.Before, "redir")
}

func parseDirective(helper httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	helper.Next()
	start := *helper.Dispenser
	directive := start.NextSegment()
	h := new(Handler)
	matchers, err := unmarshalDirective(helper, h, moduleName+" must see all of the site's requests, so it takes no path")
	if err != nil {
		return nil, err
	}
	return helper.NewRoute(matchers, h), h.checkInSite(helper, directive, matchers != nil)
}

// unmarshalDirective reads what follows a directive's name. It refuses a path there, which Caddy would take for a matcher:
// that hides the endpoint, sign-in, the console or the side doors from the handler.
func unmarshalDirective(helper httpcaddyfile.Helper, into caddyfile.Unmarshaler, noPath string) (caddy.ModuleMap, error) {
	if helper.NextArg() {
		if strings.HasPrefix(helper.Val(), "/") {
			return nil, helper.Errf("%s: put `path %s` in its block", noPath, strings.TrimRight(helper.Val(), "/*"))
		}
		helper.Prev()
	}
	matchers, err := helper.ExtractMatcherSet()
	if err != nil {
		return nil, err
	}
	return matchers, into.UnmarshalCaddyfile(helper.Dispenser)
}

// UnmarshalCaddyfile reads the directive. docs/reference/caddyfile.md describes each option.
//
//	wordpress_mcp {
//		<option> <word>…
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	blame, start := d.Token(), *d
	if d.NextArg() {
		return d.Errf("%s takes no %q; its options go in a block, such as `path /mcp`", moduleName, d.Val())
	}
	// Options that do not go together are blamed on the line since which they have not.
	clash := false
	err := h.options().readBlock(d, func() error {
		err := h.compile(unexpanded)
		if was := clash; err == nil {
			if clash = h.checkConflicts() != nil; clash && !was {
				blame = d.Token()
			}
		}
		return err
	})
	switch {
	case err == nil && clash:
		return atLine(h.checkConflicts(), blame)
	case err == nil && (h.Profiles != nil || h.UseProfile != ""):
		return h.readProfiles(start.NextSegment())
	}
	return err
}

// options are all that the directive takes.
func (h *Handler) options() options {
	return options{
		"path":        one("<path>", &h.Path),
		"url":         one("<public URL>", &h.URL),
		"upstream":    {syntax: "<URL>", least: 1, most: 1, read: h.readUpstream},
		"enabled":     one("on|off|<placeholder>", &h.Enabled),
		"origins":     list("<origin>… | any", &h.Origins),
		"auth":        list("token|oauth|app_password|jwt…", &h.Auth),
		"capability":  list("<capability>…", &h.Capabilities),
		"login_page":  one("<path>|<URL>|secret", &h.LoginPage),
		"lockout":     {syntax: "ip|user (<failures> <window> | off)", least: 2, most: 3, repeats: true, read: h.readLockout},
		"allow":       list("pii|write|publish|dangerous…", &h.Allow),
		"role":        ceilingOption("<WordPress role>", &h.Roles),
		"trusted_ips": addressList(&h.TrustedIPs, &h.TrustedSourcesRaw),
		"tools":       {syntax: "only|except <pattern>…", least: 2, most: many, repeats: true, read: h.readTools},
		"privacy":     one("mask|strict|off", &h.Privacy),
		"rest_field":  list("<name>…", &h.RESTFields),
		"rate_limit":  {syntax: "[credential|user|site] <calls> <window> | off", least: 1, most: 3, repeats: true, read: h.readRateLimit},
		"concurrency": one("<requests>", &h.Concurrency),
		"max_changes": one("<changes>", &h.MaxChanges),
		"timeout":     one("<duration>", &h.Timeout),
		"job_timeout": one("<duration>", &h.JobTimeout),
		"max_body":    one("<size>", &h.MaxBody),
		"fetch_allow": list("<range>…", &h.FetchAllow),
		"instructions": {syntax: "<text>", least: 1, most: many, repeats: true, read: func(_ *caddyfile.Dispenser, words []string) error {
			h.Instructions = strings.TrimSpace(h.Instructions + "\n" + strings.Join(words, " "))
			return nil
		}},
		"prompt": {syntax: "<name> <file>", least: 2, most: 2, repeats: true, read: h.readPrompt},

		"oauth": {syntax: "{ <option>… }", read: h.readOAuth},
		"jwt":   {syntax: "{ issuer <issuer> … }", read: h.readJWT},

		"console":          list("on|off|<range>…", &h.Console),
		"require_approval": list("<tier|tool pattern>…", &h.RequireApproval),
		"approver":         one("user|admin", &h.Approver),

		"abilities":     {syntax: "{ <tier> <name or pattern>… }", repeats: true, read: h.readAbilities},
		"route":         {syntax: "<tool> <tier> <verb> <path>", least: 4, most: 4, repeats: true, read: h.readRoute},
		"server":        {syntax: "<path> { <tier> <name or pattern>… }", least: 1, most: 1, repeats: true, read: h.readServer},
		"integrations":  list("<plugin>…", &h.Integrations),
		"refresh_tools": one("<duration>", &h.RefreshTools),
		"pin_tools":     toggle(&h.PinTools),
		"guard":         {syntax: "sql|path|wp_cli <tool> <argument>…", least: 3, most: many, repeats: true, read: h.readGuard},
		"deny":          {syntax: "`<expression>` [\"<message>\"], each in quotes", least: 1, most: 2, repeats: true, read: h.readDeny},
		"lockdown":      {syntax: "[on|off] { except <range>… }", most: 1, read: h.readLockdown},

		"profile":     {syntax: "<name> { <option>… }", least: 1, most: 1, repeats: true, read: h.readProfile},
		"use_profile": one("<name>|<placeholder>", &h.UseProfile),
	}
}

func (h *Handler) readUpstream(d *caddyfile.Dispenser, words []string) error {
	h.Upstream = &Upstream{URL: words[0]}
	return options{"host": one("<name> | site", &h.Upstream.Host), "ca_file": one("<file>", &h.Upstream.CAFile)}.readBlock(d, nil)
}

// readLimit reads a count and a window, or "off".
func readLimit(d *caddyfile.Dispenser, name string, words []string) (Limit, error) {
	switch {
	case len(words) == 2:
		return Limit{Count: Setting(words[0]), Window: Setting(words[1])}, nil
	case len(words) == 1 && isOff(words[0]):
		return Limit{Count: "off"}, nil
	}
	return Limit{}, d.Errf("%s needs a count and a window, as in `%s 100 5m`, or `off`", name, name)
}

func (h *Handler) readLockout(d *caddyfile.Dispenser, words []string) error {
	into := map[string]**Limit{"ip": &h.IPLockout, "user": &h.UserLockout}[strings.ToLower(words[0])]
	if into == nil {
		return d.Errf("unknown lockout %q: write `lockout ip 100 5m` or `lockout user 5 10m`", words[0])
	}
	if *into != nil {
		return d.Errf("lockout %s is given twice; keep one", words[0])
	}
	limit, err := readLimit(d, "lockout "+words[0], words[1:])
	*into = &limit
	return err
}

func (h *Handler) readRateLimit(d *caddyfile.Dispenser, words []string) (err error) {
	var limit RateLimit
	if len(words) == 3 || len(words) == 2 && slices.Contains(scopes, strings.ToLower(words[0])) {
		limit.Per, words = words[0], words[1:]
	}
	limit.Limit, err = readLimit(d, "rate_limit", words)
	h.RateLimits = append(h.RateLimits, limit)
	return err
}

func (h *Handler) readTools(d *caddyfile.Dispenser, words []string) error {
	into := map[string]*[]string{"only": &h.ToolsOnly, "except": &h.ToolsExcept}[strings.ToLower(words[0])]
	if into == nil {
		return d.Errf("write `tools only %[1]s` or `tools except %[1]s`", strings.Join(words, " "))
	}
	appendWords(into, words[1:])
	return nil
}

func (h *Handler) readPrompt(d *caddyfile.Dispenser, words []string) error {
	prompt := Prompt{Name: words[0], File: words[1]}
	h.Prompts = append(h.Prompts, prompt)
	if globalPlaceholder.MatchString(prompt.File) {
		return nil
	}
	_, err := prompt.load()
	return atLine(err, d.Token())
}

var _ caddyfile.Unmarshaler = (*Handler)(nil)

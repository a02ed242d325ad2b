package caddymcp

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// eachPlaceholder visits those of the options that are filled in for each request.
func (h *Handler) eachPlaceholder(visit func(option, name string)) {
	inText := func(option, text string) (string, error) {
		for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
			visit(option, match[1])
		}
		return withoutPlaceholders(option, text)
	}
	_, _ = h.resolve(inText) // compile has reported its errors.
	_, _ = inText("use_profile", string(h.UseProfile))
}

// checkPlaceholders finds one that is neither Caddy's own nor among those that the site defines. It would be empty for
// every request, and leave a limit at its default.
func checkPlaceholders(handlers []*Handler, defined func() []string) (failure *wordError) {
	for _, h := range handlers {
		h.eachPlaceholder(func(option, name string) {
			if failure != nil || isCaddysOwn(name) || slices.Contains(defined(), name) {
				return
			}
			fix := "define it with `map` or `vars` before this directive; one that a plugin sets must pass through `vars`"
			if meant := policy.Nearest(name, defined()); meant != "" {
				fix = "did you mean {" + meant + "}?"
			}
			failure = &wordError{word: "{" + name + "}", error: h.inProfile(fmt.Errorf("%s: nothing defines the placeholder {%s}; %s", option, name, fix))}
		})
	}
	return failure
}

const varsPrefix = "http.vars."

// setOnTheWay begin the placeholders that Caddy's handlers and matchers set, or that only some requests have.
var setOnTheWay = []string{
	"env.", "file.", "http.regexp.", "http.matchers.", "http.auth.", "http.reverse_proxy.", "http.request.tls.", "http.request.local",
	varsPrefix + "root", varsPrefix + caddyhttp.ClientIPVarKey, varsPrefix + caddyhttp.TrustedProxyVarKey,
}

func isCaddysOwn(name string) bool {
	if slices.ContainsFunc(setOnTheWay, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return true
	}
	if strings.HasPrefix(name, varsPrefix) {
		return false
	}
	replacer := caddy.NewReplacer()
	caddyhttp.PrepareRequest(&http.Request{URL: new(url.URL), Header: http.Header{}, RemoteAddr: "192.0.2.1:1"}, replacer, nil, nil)
	_, known := replacer.Get(name)
	return known
}

// emptyCloses are the options that allow least when they are empty.
var emptyCloses = []string{"url", "enabled", "allow", "trusted_ips"}

// checkEnvironment finds a variable that is not set, or a file that is not there, for a limit. Only the process that
// loads the configuration can tell.
func (h *Handler) checkEnvironment() (err error) {
	h.eachPlaceholder(func(option, name string) {
		var missing bool
		if variable, ok := strings.CutPrefix(name, "env."); ok {
			_, set := os.LookupEnv(variable)
			missing = !set
		} else if file, ok := strings.CutPrefix(name, "file."); ok {
			_, statErr := os.Stat(file) //nolint:gosec // The operator names it.
			missing = statErr != nil
		}
		if missing && err == nil && !slices.Contains(emptyCloses, option) {
			err = fmt.Errorf("%s: nothing defines the placeholder {%s}; set the variable, or check that Caddy can read the file", option, name)
		}
	})
	return err
}

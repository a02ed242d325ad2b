package caddymcp

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

// ProfileOptions let every other option differ from site to site.
type ProfileOptions struct {
	// Profiles are named sets of options. Default: none.
	Profiles map[string]Profile `json:"profiles,omitempty"`
	// UseProfile names the site's profile. Default, and where its placeholder is empty: the handler's own options.
	UseProfile Setting `json:"use_profile,omitempty"`

	// Each profile is a whole handler, which the directive hands its sites' requests to. So no route can miss an option.
	profiles  map[string]*Handler // nil unless a request picks one
	directive *Handler            // the one in the server's routes, which may be this one
	profile   string              // this one's name

	profileByHost     *lru.Cache[string, *Handler]
	profileProvenance func() provenance
	// watched are the texts, one of which is in each path that a profile answers. With lockdown that is every path.
	watched []string
}

// Profile holds options by their names in JSON. Each replaces the handler's own, and null stands for the default.
type Profile map[string]stdjson.RawMessage

var profileName = regexp.MustCompile(`^[a-z0-9][\w.-]{0,63}$`)

// errUnknownProfile lists the profiles that there are.
func (h *Handler) errUnknownProfile(name string) error {
	if len(h.Profiles) == 0 {
		return errors.New("use_profile: there are no profiles; add `profile <name> { … }`, or remove this option")
	}
	return fmt.Errorf("use_profile: there is no profile %.64q; the profiles are %s", name, strings.Join(slices.Sorted(maps.Keys(h.Profiles)), ", "))
}

func checkProfileName(name string) error {
	if !profileName.MatchString(name) {
		return fmt.Errorf("profile %q: a name is up to 64 small letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// asProfile gives the handler's options, other than its profiles.
func (h *Handler) asProfile() (own Profile, err error) {
	raw, err := stdjson.Marshal(h)
	if err == nil {
		err = stdjson.Unmarshal(raw, &own)
	}
	delete(own, "profiles")
	delete(own, "use_profile")
	return own, err
}

// over makes a handler of the profile and of the options that it does not name.
func (p Profile) over(own Profile) (*Handler, error) {
	merged, h := maps.Clone(own), new(Handler)
	maps.Copy(merged, p)
	raw, err := stdjson.Marshal(merged)
	if err == nil {
		err = caddy.StrictUnmarshalJSON(raw, h)
	}
	if err == nil && (h.Profiles != nil || h.UseProfile != "") {
		err = errors.New("a profile cannot hold or use another")
	}
	return h, err
}

// provisionProfiles comes before the handler's own options are provisioned, which empties those that name modules.
// If every site has the same profile, the handler becomes that profile.
func (h *Handler) provisionProfiles(ctx caddy.Context) error {
	if h.directive = h; h.UseProfile == "" && h.Profiles == nil {
		return nil
	}
	own, err := h.asProfile()
	if err != nil {
		return err
	}
	profiles := map[string]*Handler{}
	for name, options := range h.Profiles {
		if err := checkProfileName(name); err != nil {
			return err
		}
		p, err := options.over(own)
		if err != nil {
			return fmt.Errorf("profile %s: %w", name, err)
		}
		p.app, p.server, p.directive, p.profile, profiles[name] = h.app, h.server, h, name, p
	}
	use, err := expandSecret("use_profile", string(h.UseProfile))
	switch name := strings.ToLower(strings.TrimSpace(use)); {
	case err != nil, name == "":
		return err
	case profiles[name] != nil:
		*h = *profiles[name]
		return nil
	case !Setting(use).varies() || len(profiles) == 0:
		return h.errUnknownProfile(use)
	}
	h.profiles = profiles
	h.profileProvenance = sync.OnceValue(func() provenance { return h.provenanceOf(Setting(use)) })
	h.profileByHost, _ = lru.New[string, *Handler](maxCachedSettings) // It fails only for a size below 1.
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		if err := profiles[name].provision(ctx); err != nil {
			return fmt.Errorf("profile %s: %w", name, err)
		}
	}
	return nil
}

// variants are the directive's handler, and then those of its profiles by name.
func (h *Handler) variants() []*Handler {
	all := []*Handler{h}
	for _, name := range slices.Sorted(maps.Keys(h.profiles)) {
		all = append(all, h.profiles[name])
	}
	return all
}

// watchPaths lets an ordinary page pass before its site's profile is looked up.
func (h *Handler) watchPaths() {
	if h.profiles == nil {
		return
	}
	h.watched = []string{"/.well-known/"}
	for _, variant := range h.variants() {
		if variant.Lockdown != nil {
			h.watched = []string{""}
			return
		}
		if !slices.Contains(h.watched, variant.base.Path) {
			h.watched = append(h.watched, variant.base.Path)
		}
	}
}

// watches reports whether it may matter to a request for the path which profile its site has.
func (h *Handler) watches(path string) bool {
	return slices.ContainsFunc(h.watched, func(text string) bool { return strings.Contains(path, text) })
}

// profileFor gives the handler of a request's site. With an error that is h itself, whose endpoint is then closed.
func (h *Handler) profileFor(replacer *caddy.Replacer) (*Handler, error) {
	if h.profiles == nil {
		return h, nil
	}
	host := normalizeHost(replacer)
	byHost := h.profileProvenance() == fromHostTable && len(host) <= site.MaxHost
	if byHost {
		if picked, known := h.profileByHost.Get(host); known {
			return picked, nil
		}
	}
	picked := h
	if name := strings.TrimSpace(replacer.ReplaceAll(string(h.UseProfile), "")); name != "" {
		if picked = h.profiles[strings.ToLower(name)]; picked == nil {
			return h, h.errUnknownProfile(name)
		}
	}
	if byHost {
		h.profileByHost.Add(strings.Clone(host), picked)
	}
	return picked, nil
}

package keyring

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Whatever is sealed or signed for a site has the site's URL as a word of its purpose. Some of it is with clients, where a
// rename cannot reach it. So a site keeps its former names, and what fails under its own is tried under those.

// FormerKey is where a site keeps its former names. They are sealed, or an edit of the store could give one site another's passwords.
func FormerKey(site string) store.Key { return store.Key{Site: site, Kind: "site", ID: "former names"} }

// The purpose has no word that is a URL, since it must fail under any other name.
func formerPurpose(site string) string {
	return "former names of:" + strings.ReplaceAll(site, "://", " ")
}

// FormerNames lists the URLs under which a site's data was made, other than its own.
func (r *Ring) FormerNames(ctx context.Context, site string) ([]string, error) {
	names, err := Load[[]string](ctx, r, formerPurpose(site), FormerKey(site), ErrInvalid)
	if errors.Is(err, ErrInvalid) {
		return nil, nil
	}
	if err == nil {
		r.former.Store(site, names)
	}
	return names, err
}

// Inherit lets the site to open and verify all that the site from can.
func (r *Ring) Inherit(ctx context.Context, from, to string) error {
	names := []string{from}
	for _, site := range []string{from, to} {
		former, err := r.FormerNames(ctx, site)
		if err != nil {
			return err
		}
		names = append(names, former...)
	}
	slices.Sort(names)
	sealed, err := SealText(ctx, r, formerPurpose(to), slices.Compact(slices.DeleteFunc(names, func(name string) bool { return name == to })))
	if err != nil {
		return err
	}
	return r.store.Put(ctx, FormerKey(to), []byte(sealed), 0)
}

// UnderAnyName calls try with the site's URL and then, while that returns ErrInvalid, with each of its former names.
func (r *Ring) UnderAnyName(ctx context.Context, site string, try func(name string) error) error {
	err := try(site)
	if !errors.Is(err, ErrInvalid) {
		return err
	}
	cached, _ := r.former.Load(site)
	tried, _ := cached.([]string)
	for _, name := range tried {
		if err := try(name); !errors.Is(err, ErrInvalid) {
			return err
		}
	}
	// Another node may have added one.
	names, err := r.FormerNames(ctx, site)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.Contains(tried, name) {
			if err := try(name); !errors.Is(err, ErrInvalid) {
				return err
			}
		}
	}
	return ErrInvalid
}

// openRenamed opens what was sealed for the purpose's site under a former name.
func (r *Ring) openRenamed(ctx context.Context, key *dataKey, sealed []byte, purpose string) (plain []byte, err error) {
	words := strings.Split(purpose, " ")
	at := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, "://") })
	if at < 0 {
		return nil, ErrInvalid
	}
	own := words[at]
	err = r.UnderAnyName(ctx, own, func(name string) (err error) {
		if words[at] = name; name == own {
			return ErrInvalid
		}
		plain, err = open(key.aead, sealed, strings.Join(words, " "))
		return err
	})
	return plain, err
}

package tokens

import (
	"context"
	"errors"
	"net/url"
	"path"
)

// ErrIssuerUnconfirmed means that the provider's keys can be fetched, and that no metadata says how its issuer is spelt.
var ErrIssuerUnconfirmed = errors.New("the provider has no OpenID metadata")

// Check asks the provider now, and leaves the keys that are held alone.
func (s *KeySet) Check(ctx context.Context) error {
	if _, err := s.fetch(ctx); err != nil || s.url == "" {
		return err
	}
	// With `jwks`, nothing else compares the issuer. A misspelt one has no metadata, and a folder above the keys may.
	for i, base := range append([]string{s.issuer}, foldersAbove(s.url)...) {
		if metadata, err := fetchMetadata(ctx, base); err == nil && (i == 0 || metadata.Keys == s.url) {
			return metadata.checkIssuer(s.issuer)
		}
	}
	return ErrIssuerUnconfirmed
}

// foldersAbove lists those of a URL, from the nearest.
func foldersAbove(address string) (folders []string) {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	for folder := path.Clean("/" + u.Path); folder != "/"; {
		folder = path.Dir(folder)
		folders = append(folders, u.Scheme+"://"+u.Host+folder)
	}
	return folders
}

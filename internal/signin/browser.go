package signin

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
	"time"
)

// Lifetime is how long a person has for each step: the consent page, and WordPress's login with its second factor.
const Lifetime = 30 * time.Minute

// browserCookie is one for all sign-ins, so that several tabs work and abandoned ones leave nothing to pile up.
// Its prefix keeps other hosts of the domain from planting it, and needs HTTPS.
func browserCookie(siteURL string) http.Cookie {
	cookie := http.Cookie{Name: "wpmcp-browser", Path: "/", MaxAge: int(2 * Lifetime / time.Second), HttpOnly: true, SameSite: http.SameSiteLaxMode} //nolint:gosec // Secure follows.
	if strings.HasPrefix(siteURL, "https:") {
		cookie.Name, cookie.Secure = "__Host-"+cookie.Name, true
	}
	return cookie
}

// Mark gives the browser a cookie, or renews the one that it has, and returns a name for it that gives the cookie away to nobody.
func Mark(w http.ResponseWriter, r *http.Request, siteURL string) string {
	cookie := browserCookie(siteURL) //nolint:gosec // That sets the attributes.
	cookie.Value = rand.Text()
	if held, err := r.Cookie(cookie.Name); err == nil && len(held.Value) == len(cookie.Value) {
		cookie.Value = held.Value
	}
	http.SetCookie(w, &cookie)
	return markOf(cookie.Value)
}

// Marked reports whether the request comes from the browser that Mark named so.
func Marked(r *http.Request, siteURL, mark string) bool {
	held, err := r.Cookie(browserCookie(siteURL).Name)
	return err == nil && markOf(held.Value) == mark
}

func markOf(cookie string) string {
	sum := sha256.Sum256([]byte(cookie))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

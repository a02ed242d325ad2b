package wptest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// User is an account as it was made.
type User struct {
	ID          int
	Login, Role string
	AppPassword string // named "Tests"
}

type account struct {
	User
	registered   time.Time
	passwords    []*password
	passwordsOff bool
}

type password struct {
	Name  string `json:"name"`
	AppID string `json:"app_id"`

	uuid, secret string
	created      time.Time
}

// Each role has its own capabilities and those of the roles before it.
var roles = []struct{ name, capabilities string }{
	{"subscriber", "read"},
	{"contributor", "edit_posts delete_posts"},
	{"author", "publish_posts edit_published_posts delete_published_posts upload_files"},
	{"editor", "edit_others_posts delete_others_posts read_private_posts edit_private_posts delete_private_posts " +
		"edit_pages delete_pages publish_pages edit_published_pages delete_published_pages " +
		"edit_others_pages delete_others_pages read_private_pages edit_private_pages delete_private_pages " +
		"manage_categories moderate_comments unfiltered_html"},
	{"administrator", "manage_options edit_theme_options list_users create_users edit_users promote_users delete_users activate_plugins"},
}

func (a *account) capabilities() (names []string) {
	for _, role := range roles {
		if names = append(names, strings.Fields(role.capabilities)...); role.name == a.Role {
			return names
		}
	}
	return nil
}

func (a *account) can(capability string) bool { return slices.Contains(a.capabilities(), capability) }

func (a *account) addPassword(p *password) string {
	p.uuid, p.secret, p.created = uuid.NewString(), rand.Text()[:24], now()
	a.passwords = append(a.passwords, p)
	return p.secret
}

// AddUser makes an account with one of WordPress's five roles.
func (s *Site) AddUser(login, role string) User {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &account{User: User{ID: s.nextID(), Login: login, Role: role}, registered: now()}
	a.AppPassword = a.addPassword(&password{Name: "Tests"})
	s.accounts[a.ID] = a
	return a.User
}

func (s *Site) withAccount(user User, use func(*account)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(s.accounts[user.ID])
}

// SetRole gives the user another role.
func (s *Site) SetRole(user User, role string) {
	s.withAccount(user, func(a *account) { a.Role = role })
}

// DeleteUser removes the account.
func (s *Site) DeleteUser(user User) {
	s.withAccount(user, func(a *account) { delete(s.accounts, a.ID) })
}

// AddPassword makes an application password, as the page at which a person approves one does.
func (s *Site) AddPassword(user User, name, appID string) (secret string) {
	s.withAccount(user, func(a *account) { secret = a.addPassword(&password{Name: name, AppID: appID}) })
	return secret
}

// RevokePasswords deletes all the user's application passwords.
func (s *Site) RevokePasswords(user User) {
	s.withAccount(user, func(a *account) { a.passwords = nil })
}

// SetPasswordsOff refuses the user's application passwords, as security plugins do, or takes them again.
func (s *Site) SetPasswordsOff(user User, off bool) {
	s.withAccount(user, func(a *account) { a.passwordsOff = off })
}

// SetDropsAuthorization keeps that header from PHP, as some web servers do, or passes it on again.
func (s *Site) SetDropsAuthorization(drops bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropsAuthorization = drops
}

// Passwords lists the names of the user's application passwords.
func (s *Site) Passwords(user User) (names []string) {
	s.withAccount(user, func(a *account) {
		for _, p := range a.passwords {
			names = append(names, p.Name)
		}
	})
	return names
}

// signIn takes a wrong password for a visitor's request.
func (s *Site) signIn(r *http.Request) (*account, *password) {
	login, secret, _ := r.BasicAuth()
	if s.dropsAuthorization {
		login = ""
	}
	for _, a := range s.accounts {
		at := slices.IndexFunc(a.passwords, func(p *password) bool { return p.secret == strings.ReplaceAll(secret, " ", "") })
		if at >= 0 && strings.EqualFold(a.Login, login) && !a.passwordsOff {
			return a, a.passwords[at]
		}
	}
	return &account{}, nil
}

func (p *password) show() object {
	return object{"uuid": p.uuid, "app_id": p.AppID, "name": p.Name, "created": p.created.Format(dateLayout)}
}

func (a *account) listPasswords() answer {
	all := []object{}
	for _, p := range a.passwords {
		all = append(all, p.show())
	}
	return ok(all)
}

func (s *Site) passwordsByID(c *call) answer {
	switch owner := s.accounts[c.id()]; {
	case owner == nil:
		return refuse(http.StatusNotFound, "rest_user_invalid_id")
	case owner.passwordsOff:
		return refuse(http.StatusNotImplemented, "application_passwords_disabled_for_user")
	case c.user.ID == 0:
		return refuse(http.StatusUnauthorized, "rest_cannot_list_application_passwords")
	case c.user != owner && c.user.Role != "administrator":
		return refuse(http.StatusForbidden, "rest_cannot_list_application_passwords")
	default:
		return owner.listPasswords()
	}
}

// listUsers gives only what tells one user from another, the oldest first.
func (s *Site) listUsers(c *call) answer {
	if !c.user.can("list_users") {
		return c.forbid("rest_forbidden_context")
	}
	all := slices.SortedFunc(maps.Values(s.accounts), func(a, b *account) int { return cmp.Or(a.registered.Compare(b.registered), a.ID-b.ID) })
	return paged(c, slices.DeleteFunc(all, func(a *account) bool { return !allows(c, "include", a.ID) }), func(a *account) object {
		return object{"id": a.ID, "registered_date": a.registered.Format(dateLayout + "+00:00")}
	})
}

// Succeed deletes a user, and gives their id to a new one, as WordPress does after its database has gone back.
func (s *Site) Succeed(old User, login, role string) User {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &account{User: User{ID: old.ID, Login: login, Role: role}, registered: now()}
	a.AppPassword = a.addPassword(&password{Name: "Tests"})
	s.accounts[a.ID] = a
	return a.User
}

func (s *Site) routeUsers() {
	own := func(method, route string, serve func(*call) answer) {
		s.handle(method+" /wp/v2/users/me"+route, func(c *call) answer {
			if c.user.ID == 0 {
				return refuse(http.StatusUnauthorized, "rest_not_logged_in")
			}
			return serve(c)
		})
	}
	own("GET", "", func(c *call) answer {
		me := object{"id": c.user.ID, "name": fmt.Sprint("Person ", c.user.ID)}
		if c.editing() {
			capabilities := object{}
			for _, name := range c.user.capabilities() {
				capabilities[name] = true
			}
			me["username"], me["roles"], me["capabilities"] = c.user.Login, []string{c.user.Role}, capabilities
			me["registered_date"] = c.user.registered.Format(dateLayout + "+00:00")
		}
		return ok(me)
	})
	s.handle("GET /wp/v2/users", s.listUsers)
	own("GET", "/application-passwords/introspect", func(c *call) answer { return ok(c.password.show()) })
	own("GET", "/application-passwords", func(c *call) answer { return c.user.listPasswords() })
	s.handle("GET /wp/v2/users/{id}/application-passwords", s.passwordsByID)
	s.handle("GET /wp/v2/users/{id}/application-passwords/introspect", s.passwordsByID)
	own("POST", "/application-passwords", func(c *call) answer {
		p := new(password)
		if !c.read(p) || p.Name == "" {
			return refuse(http.StatusBadRequest, "rest_missing_callback_param")
		}
		secret := c.user.addPassword(p)
		made := p.show()
		made["password"] = secret
		return created(made)
	})
	own("DELETE", "/application-passwords/{uuid}", func(c *call) answer {
		at := slices.IndexFunc(c.user.passwords, func(p *password) bool { return p.uuid == c.PathValue("uuid") })
		if at < 0 {
			return refuse(http.StatusNotFound, "rest_application_password_not_found")
		}
		c.user.passwords = slices.Delete(c.user.passwords, at, at+1)
		return ok(object{"deleted": true})
	})
}

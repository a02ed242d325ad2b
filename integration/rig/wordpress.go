package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Version is a WordPress release, and the [Option] that picks it.
type Version string

const (
	// Oldest is WordPress 6.1.
	Oldest Version = "oldest"
	// Newest is the latest release at the time when the cache was filled, and at least 6.9. It is the default.
	Newest Version = "newest"
)

func (v Version) apply(s *Site) { s.Version = v }

var versionLine = regexp.MustCompile(`(?m)^\$wp_version = '((\d+)\.(\d+)[^']*)'`)

// tree returns the files that all sites of this version share, and the release's number.
func (v Version) tree(t T) (dir, release string) {
	t.Helper()
	dir = Cached(t, "wordpress-"+string(v), func(dir string) {
		announce("Downloading the "+string(v)+" supported WordPress", dir)
		Run(t, exec.Command("sh", "-c", embedded("fetch-wordpress.sh"), "fetch-wordpress.sh", string(v), dir)).OK()
	})
	found := versionLine.FindStringSubmatch(readFile(filepath.Join(dir, "wp-includes", "version.php")))
	if found == nil {
		t.Fatalf("%s holds no WordPress: remove it, and try again", dir)
	}
	major, _ := strconv.Atoi(found[2])
	minor, _ := strconv.Atoi(found[3])
	if number := 100*major + minor; v == Oldest && number != 601 || v == Newest && number < 609 {
		t.Fatalf("%s holds WordPress %s, which is not the %s supported: remove it, and try again", dir, found[1], v)
	}
	return dir, found[1]
}

// installedDatabase returns the table files of a newly installed site with one user of each role.
func (v Version) installedDatabase(t T) string {
	t.Helper()
	_, release := v.tree(t)
	recipe := sha256.Sum256(fmt.Append(nil, embedded("install.php"), standardUsers()))
	return Cached(t, fmt.Sprintf("database-%s-%x", release, recipe[:4]), func(dir string) {
		s := layOutSite(t, []Option{v})
		check(t, os.Mkdir(s.database, 0o700))
		s.run(true, script("install.php"), standardUsers())
		check(t, os.CopyFS(dir, os.DirFS(s.database)))
	})
}

// script is an embedded PHP file in the form that eval takes.
func script(name string) string { return strings.TrimPrefix(embedded(name), "<?php") }

// User is a WordPress account.
type User struct {
	ID                       int
	Role, Login, Name, Email string
	// Password is for the login form, and AppPassword for the REST API.
	Password, AppPassword string
}

func newUser(id int, role, login string) User {
	return User{
		ID: id, Role: role, Login: login, Name: fmt.Sprintf("Person %d", id),
		Email: login + "@example.com", Password: "login-password-of-" + login,
	}
}

func standardUsers() []User {
	return []User{
		newUser(1, "administrator", "alice"),
		newUser(2, "editor", "erika"),
		newUser(3, "author", "arthur"),
		newUser(4, "contributor", "carlos"),
		newUser(5, "subscriber", "sybil"),
	}
}

// AddUser makes another account, with an application password.
func (s *Site) AddUser(login, role string) User {
	s.t.Helper()
	user := newUser(0, role, login)
	made := s.PHP(`[$user] = $args;
		$id = wp_insert_user(['user_login' => $user['Login'], 'user_email' => $user['Email'], 'user_pass' => $user['Password'], 'role' => $user['Role']]);
		if (is_wp_error($id)) return $id;
		wp_update_user(['ID' => $id, 'display_name' => "Person $id"]);
		return [$id, WP_Application_Passwords::create_new_application_password($id, ['name' => 'Tests'])[0]];`, user)
	user = newUser(made.Int("0"), role, login)
	user.AppPassword = made.Str("1")
	return user
}

// AppPasswords lists the names of the user's application passwords. The one that the rig made is "Tests".
func (s *Site) AppPasswords(user User) []string {
	s.t.Helper()
	return s.PHP(`return array_values(WP_Application_Passwords::get_user_application_passwords($args[0]));`, user.ID).Strs("*.name")
}

// AddPost stores a post with wp_insert_post's fields, and returns its id.
// Unless they say otherwise, it is published and the administrator's.
func (s *Site) AddPost(fields Args) int {
	s.t.Helper()
	return s.PHP(`return wp_insert_post(wp_slash($args[0] + ['post_status' => 'publish', 'post_title' => 'A post']), true);`, fields).Int("")
}

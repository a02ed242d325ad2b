package rig

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
)

// Site is a real WordPress with a database and a wp-content of its own.
// Its URL answers once [Site.Serve] or [Site.Gateway] has started a web server for it.
type Site struct {
	// URL is the site's home, with no slash at its end. Origin is that without the subdirectory.
	URL, Origin string
	// Host has no port. Path is "" or the subdirectory, such as "/blog".
	Host, Path string
	Port       int
	Version    Version
	// Release is WordPress's own number, such as "6.1.9".
	Release string
	// Root is the document root, and FastCGI is php-fpm's address as a Caddyfile writes it.
	Root, FastCGI string

	Admin, Editor, Author, Contributor, Subscriber User

	t        T
	dir      string
	database string
	folder   string // Path of the network's main site: where WordPress's files are.
	nodes    *atomic.Int32

	https, plainPermalinks, multisite, subdomains, benchmark bool

	constants Args
	plugins   map[string]string
}

// Option shapes a new site. The default is the newest WordPress at http://localhost on a free port,
// with pretty permalinks and the environment type "local", which allows application passwords without HTTPS.
type Option interface{ apply(s *Site) }

type option func(*Site)

func (o option) apply(s *Site) { o(s) }

var (
	// PlainPermalinks leaves the site without /wp-json/.
	PlainPermalinks Option = option(func(s *Site) { s.plainPermalinks = true })
	// HTTPS makes a production site, served with a certificate from Caddy's internal CA.
	HTTPS Option = option(func(s *Site) { s.https = true })
	// Multisite makes the main site of a network with sites in subdirectories. See [Site.AddBlog].
	Multisite Option = option(func(s *Site) { s.multisite = true })
	// Subdomains makes the main site of a network with sites on subdomains, by default of wp.localhost.
	Subdomains Option = option(func(s *Site) { s.multisite, s.subdomains, s.Host = true, true, cmp.Or(s.Host, "wp.localhost") })
	// Benchmark runs the site on four PHP workers, and keeps no log of its requests.
	Benchmark Option = option(func(s *Site) { s.benchmark = true })
)

// Subdirectory installs the site under a path such as "/blog".
func Subdirectory(path string) Option { return option(func(s *Site) { s.Path = path }) }

// Host names the site. The rig's clients and browser reach any name on loopback.
func Host(name string) Option { return option(func(s *Site) { s.Host = name }) }

// Port puts the site on a given port, so that one server can have several sites.
func Port(port int) Option { return option(func(s *Site) { s.Port = port }) }

// Plugin adds a must-use plugin. See [Site.SetPlugin].
func Plugin(name, source string) Option { return option(func(s *Site) { s.plugins[name] = source }) }

// PluginFile adds a must-use plugin from a file, such as "testdata/shop.php".
func PluginFile(path string) Option {
	return option(func(s *Site) {
		source, err := os.ReadFile(path)
		check(s.t, err)
		s.plugins[strings.TrimSuffix(filepath.Base(path), ".php")] = string(source)
	})
}

// NewSite makes a fresh site. It holds what WordPress installs (post 1, page 2, the draft page 3,
// comment 1) and a user of each role.
func NewSite(t T, options ...Option) *Site {
	t.Helper()
	s := layOutSite(t, options)
	check(t, os.CopyFS(s.database, os.DirFS(s.Version.installedDatabase(t))))
	s.setUp()
	for name, source := range s.plugins {
		s.SetPlugin(name, source)
	}
	t.Cleanup(func() {
		if log := readFile(filepath.Join(s.dir, "php.log")); t.Failed() && log != "" {
			t.Logf("PHP's log of %s ends:\n%s", s.URL, tail(log))
		}
	})
	return s
}

// For returns the same site, reporting its failures to a subtest.
func (s *Site) For(t T) *Site {
	site := *s
	site.t = t
	return &site
}

// layOutSite makes a site's files, but not its database.
func layOutSite(t T, options []Option) *Site {
	t.Helper()
	shared, err := servers()
	check(t, err)
	s := &Site{Version: Newest, t: t, dir: TempDir(t, "site"), nodes: new(atomic.Int32), constants: Args{}, plugins: map[string]string{}}
	for _, o := range options {
		o.apply(s)
	}
	if s.Port == 0 {
		s.Port = FreePort(t)
	}
	s.setAddress(cmp.Or(s.Host, "localhost"), s.Path)
	s.folder = s.Path
	s.Root = filepath.Join(s.dir, "www")
	s.database = filepath.Join(shared, "databases", filepath.Base(s.dir))
	s.FastCGI = "unix/" + filepath.Join(shared, phpSocket)
	if s.benchmark {
		s.FastCGI = "unix/" + filepath.Join(shared, benchmarkPHPSocket)
	}
	s.linkFiles()
	s.defineConstants(filepath.Join(shared, databaseSocket))
	writeFile(t, filepath.Join(s.dir, "wp-config.php"), embedded("wp-config.php"))
	writeFile(t, filepath.Join(s.dir, "run.php"), embedded("run.php"))
	return s
}

func (s *Site) setAddress(host, path string) {
	s.Host, s.Path = host, path
	s.Origin = "http://" + s.hostPort()
	if s.https {
		s.Origin = "https://" + s.hostPort()
	}
	s.URL = s.Origin + path
}

func (s *Site) hostPort() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// Content is the site's wp-content folder.
func (s *Site) Content() string { return filepath.Join(s.Root, s.folder, "wp-content") }

// linkFiles fills the document root with links into the shared tree.
func (s *Site) linkFiles() {
	s.t.Helper()
	var tree string
	tree, s.Release = s.Version.tree(s.t)
	for _, folder := range []string{"themes", "plugins", "mu-plugins"} {
		check(s.t, os.MkdirAll(filepath.Join(s.Content(), folder), 0o750))
	}
	for _, folder := range []string{".", "wp-content/themes"} {
		entries, err := os.ReadDir(filepath.Join(tree, folder))
		check(s.t, err)
		for _, entry := range entries {
			if name := filepath.Join(folder, entry.Name()); name != "wp-content" {
				check(s.t, os.Symlink(filepath.Join(tree, name), filepath.Join(s.Root, s.folder, name)))
			}
		}
	}
}

func (s *Site) defineConstants(socket string) {
	s.t.Helper()
	defaults := Args{
		"DB_HOST": "localhost:" + socket, "DB_NAME": filepath.Base(s.database), "DB_USER": "wordpress", "DB_PASSWORD": "",
		"DB_CHARSET": "utf8mb4", "WP_CONTENT_DIR": s.Content(), "WP_ENVIRONMENT_TYPE": "local", "FS_METHOD": "direct",
		"WP_HTTP_BLOCK_EXTERNAL": true, "DISABLE_WP_CRON": true, "AUTOMATIC_UPDATER_DISABLED": true,
	}
	if s.https {
		defaults["WP_ENVIRONMENT_TYPE"] = "production"
	}
	s.Define(defaults)
}

// Define adds or changes constants in wp-config.php.
func (s *Site) Define(constants Args) {
	s.t.Helper()
	maps.Copy(s.constants, constants)
	s.replaceFile(filepath.Join(s.dir, "site.json"), Encode(s.t, Args{"record": !s.benchmark, "constants": s.constants}))
}

// replaceFile writes a file that a request in flight may be reading.
func (s *Site) replaceFile(path, text string) {
	s.t.Helper()
	writeFile(s.t, path+".new", text)
	check(s.t, os.Rename(path+".new", path))
}

func (s *Site) setUp() {
	s.t.Helper()
	permalinks := "/%postname%/"
	if s.plainPermalinks {
		permalinks = ""
	}
	var network Args
	if s.multisite {
		network = Args{"domain": s.hostPort(), "path": s.Path + "/", "subdomains": s.subdomains}
	}
	users := standardUsers()
	for i, password := range s.PHP(script("setup.php"), s.URL, permalinks, network).Strs("*") {
		users[i].AppPassword = password
	}
	s.Admin, s.Editor, s.Author, s.Contributor, s.Subscriber = users[0], users[1], users[2], users[3], users[4]
	if s.multisite {
		s.Define(Args{
			"MULTISITE": true, "SUBDOMAIN_INSTALL": s.subdomains, "SITE_ID_CURRENT_SITE": 1, "BLOG_ID_CURRENT_SITE": 1,
			"DOMAIN_CURRENT_SITE": s.hostPort(), "PATH_CURRENT_SITE": s.Path + "/",
		})
	}
}

// AddBlog adds a site to the network. The main site's server serves it. The administrator and the
// given users belong to it, in the roles that they have on the main site.
func (s *Site) AddBlog(slug string, members ...User) *Site {
	s.t.Helper()
	blog := *s
	if s.subdomains {
		blog.setAddress(slug+"."+s.Host, s.Path)
	} else {
		blog.setAddress(s.Host, s.Path+"/"+slug)
	}
	// WordPress 6.1 drops the colon before a port, and every version gives a new subdomain http.
	s.PHP(`[$domain, $path, $url, $members] = $args;
		add_filter('wp_normalize_site_data', fn (array $data): array => ['domain' => $domain] + $data, 20);
		$id = wp_insert_site(['domain' => $domain, 'path' => $path, 'title' => "Site at $url", 'user_id' => 1, 'options' => ['home' => $url, 'siteurl' => $url]]);
		if (is_wp_error($id)) return $id;
		foreach ($members as $member) add_user_to_blog($id, $member['ID'], $member['Role']);`,
		blog.hostPort(), blog.Path+"/", blog.URL, members)
	return &blog
}

// SetPlugin writes a must-use plugin, which takes effect at the next request. The source may leave
// out "<?php". An empty one switches the plugin off.
func (s *Site) SetPlugin(name, source string) {
	s.t.Helper()
	if !strings.Contains(source, "<?php") {
		source = "<?php\n" + source
	}
	s.replaceFile(filepath.Join(s.Content(), "mu-plugins", name+".php"), source)
}

// Address is the site's address in a Caddyfile.
func (s *Site) Address() string {
	if s.subdomains {
		return s.Origin + ", " + strings.Replace(s.Origin, "://", "://*.", 1)
	}
	return s.Origin
}

// Block is the body of a Caddyfile block that serves this site with php_fastcgi.
func (s *Site) Block() string {
	block := fmt.Sprintf("root * %s\nphp_fastcgi %s\nfile_server", s.Root, s.FastCGI)
	if s.folder != "" {
		block = fmt.Sprintf("root * %s\nphp_fastcgi %s {\ntry_files {path} {path}/index.php %s/index.php\n}\nfile_server", s.Root, s.FastCGI, s.folder)
	}
	if s.multisite && !s.subdomains {
		block += fmt.Sprintf(`
			@network {
				not path %[1]s/wp-admin/* %[1]s/wp-content/* %[1]s/wp-includes/*
				path_regexp network ^%[1]s/[\w-]+(/(wp-(admin|content|includes)/.*|[^/]+\.php))$
			}
			rewrite @network %[1]s{re.network.1}`, s.folder)
	}
	return block
}

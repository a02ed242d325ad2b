package guard

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func quoted(text string) []jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text)
	return []jsontext.Value{value}
}

func wantPass(t *testing.T, g Guard, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err := g.Check(quoted(text), false); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func wantRefusal(t *testing.T, g Guard, reason string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err := g.Check(quoted(text), false); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%.100q: got %v, want %q", text, err, reason)
		}
	}
}

func TestValuesOfOtherTypes(t *testing.T) {
	for _, g := range []Guard{SQL{}, Path{}, CLI{}} {
		for _, value := range []string{`5`, `true`, `[["a"]]`, `{"exec":"a"}`, `"` + strings.Repeat("a", maxValue) + `"`} {
			if g.Check([]jsontext.Value{jsontext.Value(value)}, true) == nil {
				t.Errorf("%T passed %.20s", g, value)
			}
		}
	}
	if (Path{Access: Read}).Check([]jsontext.Value{[]byte(`["a.txt","wp-config.php"]`)}, false) == nil {
		t.Error("only the first path of a list was checked")
	}
}

func TestPathJail(t *testing.T) {
	g := Path{Access: Read}
	wantPass(t, g, "", ".", "./index.php", "wp-content/themes/", "wp-content//uploads/Café 100%.jpg", ".htaccess", "console.log")
	wantRefusal(t, g, "could lead out", "../a", "a/../../b", "a/..", "....//a", "wp-con..fig.php", "．．/a")
	wantRefusal(t, g, "absolute", "/srv/a", "//host/share", "~/a")
	wantRefusal(t, g, "colon", "C:/a", "a.txt::$DATA", "php://filter/resource=a")
	wantRefusal(t, g, "backslash", `a\b`)
	wantRefusal(t, g, "ends in a dot", "a.php.", "a.php ", " a", "a./b", "a /b")
	wantRefusal(t, g, "invisible", "a\x00.txt", "a\n", "wp-\u200cconfig.php")
	wantRefusal(t, g, "spell the name out", "%2E%2E/a", "WP-CON~1.PHP")
	wantRefusal(t, g, "wildcard", "wp-*.php", "wp-confi[g].php", "wp-con<", "{a,b}")
	wantRefusal(t, g, "device", "a/NUL", "con.txt")
	wantRefusal(t, g, "longer", strings.Repeat("a/", maxPath))

	g.Under = []string{"wp-content/themes/"}
	wantPass(t, g, "wp-content/themes", "./wp-content/themes/a/style.css")
	wantRefusal(t, g, "outside", "", "wp-content", "wp-content/themes-old/a", "WP-Content/themes/a")
}

func TestPathSecrets(t *testing.T) {
	for _, access := range []Access{Read, Search, Write} {
		wantRefusal(t, Path{Access: access, PHP: []string{"."}}, "secrets",
			"wp-config.php", "./WP-Config.PHP", "staging/wp-config.php.bak", ".wp-config.php.swp", "wp-conﬁg.php", "wp-config.php/.", ".env")
	}
	search := Path{Access: Search}
	wantPass(t, search, "wp-content", "index.php")
	wantRefusal(t, search, "top folder", "", ".", ".//./")
	if search.Check([]jsontext.Value{nil}, false) == nil {
		t.Error("a search without a path passed")
	}
}

func TestPathWrite(t *testing.T) {
	g := Path{Access: Write, PHP: []string{"wp-content/sandbox"}}
	wantPass(t, g, "wp-content/themes/a/style.css", "wp-content/sandbox/a/b.php", "wp-content/php.txt")
	wantRefusal(t, g, "cannot be written", ".htaccess", "a/.HTACCESS", "wp-cli.yml", "wp-cli.local.yml", "wp-content/sandbox/.user.ini")
	wantRefusal(t, g, "only under wp-content/sandbox", "a.php", "a.PHP7", "a.phtml", "a.phar", "a.php.jpg", "a.php/b", "wp-content/sandbox2/a.php")
	wantRefusal(t, Path{}, "no folder", "wp-content/sandbox/a.php")
	if g.Validate() != nil || (Path{Access: Read, Under: []string{"/var/www"}}).Validate() == nil {
		t.Error("Validate does not tell a relative folder from an absolute one")
	}
}

func TestCLIAlwaysRefuses(t *testing.T) {
	g := CLI{Unsafe: true, Refuse: []string{"wp Cron event run", "--network"}}
	wantPass(t, g, "db reset --yes", "post delete 5", "db export", "cron event list")
	wantRefusal(t, g, "never run",
		"eval 'echo 1;'", " WP  Eval-File a.php\r\n", "wp --quiet shell", "db --yes query 'select 1'", "sql query x", "db cli", `e"v"al x`,
		"plugin list --require=a.php", "--exec=x plugin list", "plugin list '--path=a'", "plugin list --ssh=host", "config get DB_PASSWORD",
		"package install a/b", "user application-password create 1 a", "post list --s='a --exec=x'", "--url='a eval' post list",
		"cron event run --all", "plugin activate a --network")
	wantRefusal(t, g, "shell would act", "plugin list; id", "plugin list && id", "plugin list | cat", "plugin list > a", "post get $(id)",
		"post get \"`id`\"", `ev\al x`, "ev{a,}l x", "eva? x")
	wantRefusal(t, g, "one line", "plugin list\neval x", "a\x00")
	wantRefusal(t, g, "does not close", "post list --s='a")
	wantRefusal(t, g, "not the name", "@production plugin list", "./wp eval x", "A=b eval x")
	wantRefusal(t, g, "MySQL client", "db check --init-command=x", "db export --result-file=a")
	wantRefusal(t, g, "neither", "post create wp-config.php", "user list --fields=ID,user_pass")
}

func TestCLISafeMode(t *testing.T) {
	wantPass(t, CLI{}, "wp plugin list --format=json", "cache flush", "option get delete_me", "plugin activate wordpress-reset", "help db drop",
		"db size --tables", `post update 5 --post_title="It's time to delete; or not"`, `option update a '{"b":[1]}' --format=json`,
		"media regenerate --skip-delete", "search-replace old new --dry-run", "--info")
	wantRefusal(t, CLI{}, "safe mode", "db reset", "db drop --yes", "db import a.sql", "db export", "db dump", "sql dump", "db clean", "export", "import a.xml",
		"site empty", "blog empty", "post delete 1", "user meta delete 1 a", "option patch delete a b", "plugin uninstall a", "role reset --all",
		"plugin deactivate a --uninstall", "search-replace a b --export=a.sql", "user reset-password 1", "wc product delete 3")
}

func TestCLIInParts(t *testing.T) {
	for parts, passes := range map[[2]string]bool{
		{`"post"`, `["update","5","--post_title=a; b"]`}: true,
		{`"post list"`, `{"format":"json","paged":2}`}:   true,
		{`"db"`, `["query","select 1"]`}:                 false,
		{`["db query"]`, `null`}:                         false,
		{`"plugin list"`, `{"require":"a.php"}`}:         false,
	} {
		if err := (CLI{}).Check([]jsontext.Value{[]byte(parts[0]), []byte(parts[1])}, false); (err == nil) != passes {
			t.Errorf("%s: got %v", parts, err)
		}
	}
}

func FuzzPath(f *testing.F) {
	f.Add("wp-content/sandbox/./a.php")
	f.Add("wp-content/../wp-config.php")
	f.Fuzz(func(t *testing.T, given string) {
		if (Path{PHP: []string{"wp-content/sandbox"}}).Check(quoted(given), false) != nil {
			return
		}
		resolved := path.Join("/site", given)
		name := strings.ToLower(strings.TrimRight(path.Base(resolved), ". "))
		if !strings.HasPrefix(resolved, "/site/") || name == "wp-config.php" || name == ".htaccess" ||
			strings.HasSuffix(name, ".php") && !strings.HasPrefix(resolved, "/site/wp-content/sandbox/") {
			t.Errorf("%q passed, and is %s", given, resolved)
		}
	})
}

func FuzzCLI(f *testing.F) {
	f.Add(`wp --quiet post list --s="a b" 'c'`)
	f.Add("eval x")
	f.Fuzz(func(t *testing.T, given string) {
		if (CLI{}).Check(quoted(given), false) != nil {
			return
		}
		words := strings.Fields(given)
		if len(words) > 0 && words[0] == "eval" || slices.ContainsFunc(words, func(w string) bool { return strings.HasPrefix(w, "--exec=") }) {
			t.Errorf("%q passed", given)
		}
	})
}

func BenchmarkGuards(b *testing.B) {
	for name, c := range map[string]struct {
		guard Guard
		text  string
	}{
		"sql":   {SQL{}, "SELECT p.ID, p.post_title, u.display_name FROM wp_posts p JOIN wp_users u ON u.ID = p.post_author WHERE p.post_status = 'publish' ORDER BY p.post_date DESC LIMIT 10"},
		"path":  {Path{}, "wp-content/themes/twentytwentyfive/assets/css/editor-style.css"},
		"wpcli": {CLI{}, `post list --post_type=page --s="About us" --format=json`},
	} {
		values := quoted(c.text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := c.guard.Check(values, false); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

package integration

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestDoorsTokenLife(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		node := site.Gateway(allowAll)
		made := node.WpmcpInput(site.Editor.AppPassword+"\r\n", "token", "create", "--user", "erika", "--name", "Claude", "--json").JSON()
		id, token := made.Str("id"), made.Str("token")
		rig.Equal(t, "starts with wpmcp_", strings.HasPrefix(token, "wpmcp_"), true)
		rig.Contains(t, site.AppPasswords(site.Editor)[1], "Claude")
		list := func() rig.JSON { return node.Wpmcp("connection", "list", "--site", site.URL, "--json").JSON() }
		unused := list().Want(rig.Args{"*.id": []string{id}, "0.user": "erika", "0.door": "token", "0.tiers": []string{"read"}})
		rig.Equal(t, "has last_used", unused.Has("0.last_used"), false)
		rig.Equal(t, "days of life", doorsTime(t, unused.Str("0.expires")).Sub(doorsTime(t, unused.Str("0.created"))).Round(24*time.Hour), 90*24*time.Hour)

		// The password that proved the user is not kept: the connection has its own.
		site.PHP(`WP_Application_Passwords::delete_application_password($args[0], WP_Application_Passwords::get_user_application_passwords($args[0])[0]['uuid']);`, site.Editor.ID)
		agent := node.Client().Bearer(token)
		reached := site.During(func() { readsFirstPost(t, agent) })
		rig.Equal(t, "last used within the hour", time.Since(doorsTime(t, list().Str("0.last_used"))) < time.Hour, true)
		minted := reached[len(reached)-1].Password

		rotated := node.Wpmcp("token", "rotate", id, "--json").JSON().Want(rig.Args{"id": id}).Str("token")
		agent.RPC("ping", nil).Expect(http.StatusUnauthorized)
		agent = agent.Bearer(rotated)
		readsFirstPost(t, agent)
		secrets := []string{token, rotated, minted, site.Editor.AppPassword}
		rig.Lacks(t, list().String()+node.Log()+doorsFiles(t, node), secrets...)

		node.Wpmcp("connection", "revoke", "--site", site.URL, id).OK()
		rig.Contains(t, agent.RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked").Header.Get("WWW-Authenticate"), "Bearer")
		rig.Equal(t, "application passwords", len(site.AppPasswords(site.Editor)), 0)
		list().Want(rig.Args{"": []any{}})
	})
}

func doorsTime(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// doorsFiles is all that the node keeps on disk. No other user may read any of it.
func doorsFiles(t *testing.T, node *rig.Node) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(node.Dir, "data", "caddy", "wordpress_mcp", "*"))
	rig.Equal(t, "files: a store, a secret and the node's own", len(paths), 3)
	var all strings.Builder
	for _, path := range paths {
		info, statErr := os.Stat(path)
		content, readErr := os.ReadFile(path)
		if err := errors.Join(statErr, readErr); err != nil {
			t.Fatal(err)
		}
		rig.Equal(t, "the mode of "+path, info.Mode().Perm(), 0o600)
		all.Write(content)
	}
	return all.String()
}

func TestDoorsTokenLimits(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	with := func(flags ...string) rig.Client { return node.Client().Bearer(node.Token(site.Editor, flags...).Token) }
	brief := with("--expires", "1s")

	narrow := with("--tools", "get_post,list_post*")
	rig.Equal(t, "tools", slices.Sorted(slices.Values(narrow.Tools())), []string{"get_post", "list_posts"})
	narrow.CallError("site_info", nil, "limited to the tools")

	office := with("--ips", "127.0.0.8/30")
	readsFirstPost(t, office.From("127.0.0.9"))
	office.From("127.0.0.12").RPC("tools/list", nil).Expect(http.StatusForbidden, "127.0.0.12")

	slow := with("--rate-limit", "2")
	calls := rig.Times(5, func(int) *http.Request { return slow.CallRequest("get_post", firstPost) })
	rig.Equal(t, "statuses", rig.Statuses(rig.AtOnce(calls, slow)), map[int]int{200: 2, 429: 3})

	rig.Eventually(t, "the token to expire", func() bool { return brief.RPC("ping", nil).Status == http.StatusUnauthorized })
	brief.RPC("ping", nil).Expect(http.StatusUnauthorized, "expired")
}

func TestDoorsRevokeByUserOrAll(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	agents := []rig.Client{node.As(site.Editor), node.As(site.Editor), node.As(site.Author)}
	statuses := func() (all []int) {
		for _, agent := range agents {
			all = append(all, agent.RPC("ping", nil).Status)
		}
		return all
	}
	rig.Equal(t, "at first", statuses(), []int{200, 200, 200})
	node.Wpmcp("connection", "revoke", "--user", "Erika").OK()
	rig.Equal(t, "without the editor", statuses(), []int{401, 401, 200})
	node.Wpmcp("connection", "revoke", "--all").OK()
	rig.Equal(t, "without anybody", statuses(), []int{401, 401, 401})
	rig.Equal(t, "passwords left", slices.Concat(site.AppPasswords(site.Editor), site.AppPasswords(site.Author)), []string{"Tests", "Tests"})
}

func TestDoorsRefuseWhatIsNoApplicationPassword(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		node, editor := site.Gateway(), site.Editor
		readsFirstPost(t, node.Basic(editor))
		readsFirstPost(t, node.Client().Basic(strings.ToUpper(editor.Login), editor.AppPassword[:4]+" "+editor.AppPassword[4:]))
		readsFirstPost(t, node.Client().Basic(editor.Email, editor.AppPassword))

		// WordPress would answer each of these with public posts, as to a visitor.
		for _, password := range []string{"wrong", editor.Password, site.Author.AppPassword} {
			node.Client().Basic(editor.Login, password).TryCall("list_posts", nil).Expect(http.StatusUnauthorized)
		}
		node.WpmcpInput(editor.Password, "token", "create", "--user", editor.Login, "--name", "x").Fails("application password")

		// Some plugins let the account's own password into the REST API.
		site.SetPlugin("basic-auth", `add_filter('determine_current_user', function ($id) {
			$user = isset($_SERVER['PHP_AUTH_USER']) ? get_user_by('login', $_SERVER['PHP_AUTH_USER']) : null;
			return $user && wp_check_password($_SERVER['PHP_AUTH_PW'], $user->user_pass) ? $user->ID : $id;
		}, 5);`)
		node.Client().Basic(editor.Login, editor.Password).TryCall("list_posts", nil).Expect(http.StatusUnauthorized)
	})
}

func TestDoorsCapabilityAndAuth(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	node.Basic(site.Subscriber).RPC("tools/list", nil).Expect(http.StatusForbidden, "edit_posts")
	node.WpmcpInput(site.Subscriber.AppPassword, "token", "create", "--user", "sybil", "--name", "x").Fails("edit_posts")
	rig.Equal(t, "the subscriber's passwords", site.AppPasswords(site.Subscriber), []string{"Tests"})
	editor, author := node.As(site.Editor), node.As(site.Author)

	node.Reload(rig.Config{Options: "auth token\ncapability manage_options moderate_comments"})
	readsFirstPost(t, editor)
	author.RPC("ping", nil).Expect(http.StatusForbidden, "manage_options")
	node.Basic(site.Editor).RPC("ping", nil).Expect(http.StatusUnauthorized, "app_password")

	node.Reload(rig.Config{Options: "auth app_password"})
	editor.RPC("ping", nil).Expect(http.StatusUnauthorized, "token")
	readsFirstPost(t, node.Basic(site.Editor))
}

func TestDoorsFollowTheUserInWordPress(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	muted := site.AddUser("mona", "editor")
	deleted, demoted, suspended := node.As(site.Author), node.As(site.Editor), node.As(muted)
	agents := []rig.Client{deleted, node.Basic(site.Author), demoted, node.Basic(site.Editor), node.As(site.Contributor), suspended}
	for _, agent := range agents {
		agent.Tools()
	}
	site.PHP(`wp_delete_user($args[0]);
		get_userdata($args[1])->set_role('subscriber');
		WP_Application_Passwords::delete_all_application_passwords($args[2]);`, site.Author.ID, site.Editor.ID, site.Contributor.ID)
	site.SetPlugin("fault", `add_filter('wp_is_application_passwords_available_for_user', fn ($on, $user) => $user->user_login !== 'mona', 10, 2);`)

	node.Restart() // It forgets WordPress's word, which stands for a minute.
	for i, status := range []int{401, 401, 403, 403, 401, 401} {
		agents[i].RPC("tools/list", nil).Expect(status)
	}
	node.Wpmcp("connection", "list", "--user", "mona", "--json").JSON().Want(rig.Args{"0.state": "suspended"})
}

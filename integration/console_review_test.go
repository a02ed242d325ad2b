package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// consolePreview follows a link to a preview, and returns the text of the page that it shows.
func consolePreview(t *testing.T, b *rig.Browser, link string) (text string) {
	t.Helper()
	b.Follow(link)
	const shown = `document.querySelector("#preview-status.warn")?.textContent ??
		(page => page.readyState == "complete" ? page.body.innerText : "")(document.querySelector("#preview").contentDocument)`
	rig.Eventually(t, "the preview", func() bool {
		text = rig.Ask(b, chromedp.Evaluate[string](shown))
		return text != ""
	})
	return text
}

func TestReviewInABrowser(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.PHP(`return update_option('show_avatars', 0);`) // They come from another host.
	node := site.Gateway(allowAll, "require_approval publish dangerous")
	console, b, owner := site.URL+"/mcp/console", rig.NewBrowser(t), site.AddUser("owner", "administrator")
	b.Open(console)
	consoleEnter(b, owner)
	token := node.Token(site.Editor, "--name", "Assistant", "--tiers", "read,write")
	writer := node.Client().Bearer(token.Token)
	addPost := func(title string) int {
		return site.AddPost(rig.Args{"post_title": title, "post_date": "2020-01-01 00:00:00", "post_content": consoleParagraphs("We open at nine. Call 555 0100 today, or 555 0100 tomorrow.")})
	}
	autosave := func(id int, user rig.User) string {
		return site.PHP(`return wp_get_post_autosave($args[0], $args[1])->post_content ?? '';`, id, user.ID).Str("")
	}
	propose := func(id int) string {
		writer.Call("replace_text", rig.Args{"id": id, "old_text": "nine", "new_text": "seven"}).Want(rig.Args{"autosave": true})
		return fmt.Sprintf("%s/proposals/%d-%d", console, id, site.Editor.ID)
	}

	// A proposal shows, previews, and is discarded by another user.
	shop := addPost("Visit the shop")
	site.PHP(`update_post_meta($args[0], 'footnotes', ''); return true;`, shop) // as the block editor leaves it
	proposal := propose(shop)
	b.Open(console)
	rig.Contains(t, b.Text("#waiting"), "1 thing waits")
	consoleLook(t, b, "review-overview")
	b.Follow("#waiting a")
	rig.Contains(t, b.Text("#waiting"), "Visit the shop", "Assistant")
	b.Follow("#waiting li a")
	rig.Equal(t, "the new words", b.Text(".diff ins mark"), "seven")
	consoleLook(t, b, "review-proposal")
	rig.Contains(t, consolePreview(t, b, ".links a"), "We open at seven")
	consoleLook(t, b, "review-preview")
	rig.Lacks(t, autosave(shop, owner), "seven")
	site.REST(owner, "POST", fmt.Sprintf("/wp/v2/posts/%d/autosaves", shop), rig.Args{"content": "Typed by hand"}).Expect(200)
	b.Open(proposal)
	rig.Contains(t, consolePreview(t, b, ".links a"), "unsaved work")
	rig.Equal(t, "the owner's autosave", autosave(shop, owner), "Typed by hand")
	b.Open(proposal)
	b.Follow("[value=discard]")
	rig.Equal(t, "the notice", b.Text("#notice"), "The proposal is discarded.")
	rig.Lacks(t, autosave(shop, site.Editor), "seven")

	// A request names things, and shows all that would go out.
	publisher := node.As(site.Admin, "read", "pii", "write", "publish", "dangerous")
	draft := writer.Call("create_post", rig.Args{"title": "Autumn menu", "excerpt": "Buy pills", "tags": []string{"Plums"}}).Int("id")
	b.Open(console + "/approvals/" + approvalAsk(t, publisher, "update_post", rig.Args{"id": draft, "status": "publish", "author": owner.ID, "categories": []string{"Food"}}))
	rig.Contains(t, b.Text(".whole"), "excerpt: Buy pills", "tags: Plums", "author: Person", "categories: Food (new)", "featured image: none")
	consoleLook(t, b, "review-approval")
	b.Open(console + "/approvals/" + approvalAsk(t, publisher, "update_user", rig.Args{"id": site.Author.ID, "roles": []string{"administrator"}, "confirm": true}))
	rig.Contains(t, b.Text("h1"), `Give the user "`, "the role administrator")

	b.Open(fmt.Sprintf("%s/activity?show=changes&client=assistant&target=%d", console, draft))
	rig.Contains(t, b.Text("tbody"), "Autumn menu")
	rig.Lacks(t, b.Text("tbody"), "update_post", "Visit the shop")
	consoleLook(t, b, "review-activity")
	b.Follow("td.buttons a")
	rig.Contains(t, b.Text("#made"), "Assistant", site.Editor.Login)
	consoleLook(t, b, "review-change")

	// A proposal is applied by keyboard, and undone.
	content := func(id int) string { return site.PHP(`return get_post($args[0])->post_content;`, id).Str("") }
	about := addPost("About us")
	b.Open(propose(about))
	consolePress(t, b, "[value=apply]")
	rig.Equal(t, "the notice", b.Text("#notice"), "Applied 1 change.")
	rig.Contains(t, content(about), "seven")
	b.Follow("[value=undo]")
	rig.Contains(t, content(about), "nine")
	rig.Lacks(t, writer.Call("get_post", rig.Args{"id": about}).Str("content"), "seven")

	// A set of two pages, of which one change is left out and one meets a person's edit.
	ids := site.PHP(`return array_map(fn($n) => wp_insert_post(['post_title' => "Branch $n", 'post_status' => 'publish', 'post_content' => $args[0]]), range(1, 27));`,
		consoleParagraphs("Call 555 0100 today, or 555 0100 tomorrow."))
	first, second, third := ids.Int("0"), ids.Int("1"), ids.Int("2")
	set := writer.Call("stage_changes", rig.Args{"title": "The new phone number", "steps": []rig.Args{
		{"tool": "replace_text", "arguments": rig.Args{"ids": ids.Ints(""), "old_text": "0100", "new_text": "0199", "all": true}},
	}}).Str("review_url")
	site.PHP(`return wp_update_post(['ID' => $args[0], 'post_content' => 'Call 555 0100, says a person.']);`, third)
	b.Open(set)
	rig.Contains(t, b.Text("h1")+b.Text(".title p"), "The new phone number", "27 changes", "Assistant")
	rig.Contains(t, b.Text("#change-1"), "Branch 1")
	rig.Equal(t, "the new words", b.Text("#change-1 ins mark"), "0199")
	rig.Contains(t, consolePreview(t, b, "#change-2 .links a"), "555 0199 today")
	b.Open(set)
	consolePress(t, b, "#change-1 [value=leave_out]")
	b.Text("#change-1.off")
	rig.Eventually(t, "the focus to stay on the change", func() bool { return rig.Ask(b, chromedp.Evaluate[string]("document.activeElement.id")) == "change-1" })
	b.Follow("[rel=next]")
	rig.Contains(t, b.Text("#change-27"), "Branch 27")
	consoleLook(t, b, "review-set")
	b.Follow("[value=apply]")
	rig.Contains(t, b.Text("#notice"), "Nothing was changed", "Branch 3")
	rig.Lacks(t, content(second), "0199")
	b.Click("[name=skip_conflicts]")
	b.Follow("[value=apply]")
	rig.Eventually(t, "the set to be applied", func() bool { b.Open(set); return b.Text("#state")+b.Text("#count-applied") == "partial25" })
	rig.Equal(t, "the changes that the summary leads to", b.Text("#places-left_out")+" "+b.Text("#places-conflict"), "#1 #3")
	rig.Contains(t, content(second), "0199")
	rig.Lacks(t, content(first)+content(third), "0199")
	consoleLook(t, b, "review-set-partial")
	b.Follow("[value=undo]")
	rig.Eventually(t, "the undo", func() bool { return !strings.Contains(content(second), "0199") })

	// A rollback shows its plan first.
	b.Open(console + "/connections")
	b.Follow("#connection-" + token.ID + " a.button")
	rig.Contains(t, b.Text("#undone"), "Autumn menu")
	rig.Equal(t, "the status", approvalStatus(site, draft), "draft")
	consoleLook(t, b, "review-rollback")
	b.Follow("#roll-back")
	rig.Equal(t, "the status", approvalStatus(site, draft), "trash")

	// A proposal ends with its connection, in the block editor too.
	last := addPost("Contact")
	proposal = propose(last)
	b.Open(console + "/approvals")
	consoleLook(t, b, "review-list")
	node.Wpmcp("connection", "revoke", token.ID).OK()
	rig.Equal(t, "the status", b.Open(proposal), 404)
	rig.Lacks(t, autosave(last, site.Editor), "seven")
}

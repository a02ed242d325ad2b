package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestAReplacementSaysWhatItCouldNotChange(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	const footer = "twentytwentyfive//footer"
	site.REST(site.Admin, "POST", "/wp/v2/template-parts/"+footer, rig.Args{"content": consoleParagraphs("Call 555 0100.")}).Expect(200)
	id := site.AddPost(rig.Args{"post_content": "Call 555 0100."})
	node := site.Gateway(allowAll)
	staged := node.As(site.Editor, "read", "write").Call("stage_changes", rig.Args{"title": "Phone", "replace": rig.Args{"old_text": "555 0100", "new_text": "555 0199"}})
	staged.Want(rig.Args{"changes": 1, "problems.0.target": "template:" + footer, "problems.0.reason": "missing_capability"})

	site.PHP(`return wp_update_post(['ID' => $args[0], 'post_content' => 'Ring 555 0100.']);`, id)
	node.WpmcpInput(site.Editor.AppPassword, "change", "apply", staged.Str("set_id"), "--user", site.Editor.Login).Fails("Pass --skip-conflicts")
}

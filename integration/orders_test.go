package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// activateReal links a plugin from the folder that WPMCP_TEST_PLUGINS names, by its main file, and activates it.
func activateReal(t *testing.T, site *rig.Site, file string) {
	t.Helper()
	source := filepath.Join(os.Getenv("WPMCP_TEST_PLUGINS"), filepath.Dir(file))
	if err := os.Symlink(source, filepath.Join(site.Content(), "plugins", filepath.Dir(file))); err != nil {
		t.Fatal(err)
	}
	site.PHP("require_once ABSPATH . 'wp-admin/includes/plugin.php'; activate_plugin($args[0]); return is_plugin_active($args[0]);", file).Want(rig.Args{"": true})
}

func skipWithoutRealPlugins(t *testing.T) {
	t.Helper()
	if os.Getenv("WPMCP_TEST_PLUGINS") == "" {
		t.Skip("WPMCP_TEST_PLUGINS names no folder of real plugins") //nolint:forbidigo // `make test` cannot install these plugins, so their tests run on request.
	}
}

var (
	mailbox = rig.Plugin("mailbox", `add_filter('pre_wp_mail', fn ($sent, array $mail): bool => update_option('mailed', [...get_option('mailed', []), $mail['to']]), 10, 2);`)
	billing = rig.Args{
		"first_name": "Joanna", "last_name": "Quill", "company": "Quill Ltd", "address_1": "7 Harbour Lane", "city": "Whitby", "postcode": "YO21 3PU",
		"country": "GB", "email": "joanna@mail.example", "phone": "01947 000000",
	}
)

const customersNote = "Ring 01947 000000 and ask for Joanna."

func TestOrders(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, mailbox, rig.PluginFile("testdata/orders.php"))
	site.PHP("update_option('orders', [7 => $args[0]]);", rig.Args{
		"id": 7, "status": "processing", "total": "24.00", "billing": billing, "shipping": billing, "customer_note": customersNote, "order_key": "wc_order_abc",
		"customer_ip_address": "203.0.113.9", "line_items": []rig.Args{{"name": "Mug", "quantity": 2, "meta_data": []string{"For Joanna"}}},
	})
	workOnOrders(t, site, 7)
}

func TestOrdersOfRealWooCommerce(t *testing.T) {
	skipWithoutRealPlugins(t)
	t.Parallel()
	site := rig.NewSite(t, mailbox)
	activateReal(t, site, "woocommerce/woocommerce.php")
	site.PHP("WC_Install::install();")
	workOnOrders(t, site, site.PHP(`$mug = new WC_Product_Simple();
		$mug->set_props(['name' => 'Mug', 'regular_price' => '12']);
		$mug->save();
		$order = wc_create_order(['customer_note' => $args[1]]);
		$order->add_product($mug, 2);
		$order->set_address($args[0], 'billing');
		$order->set_address($args[0], 'shipping');
		$order->set_customer_ip_address('203.0.113.9');
		$order->calculate_totals();
		$order->update_status('processing');
		return $order->get_id();`, billing, customersNote).Int(""))
}

func workOnOrders(t *testing.T, site *rig.Site, id int) {
	node := site.Gateway(allowAll, "integrations WooCommerce", "timeout 2m")
	clerk, admin := node.As(site.Admin, "read", "pii", "write", "publish"), node.Basic(site.Admin)
	mailed := func() []string {
		return site.PHP("$mailed = get_option('mailed', []); delete_option('mailed'); return $mailed;").Strs("")
	}
	mailed()
	node.As(site.Admin, "read", "write").CallError("list_orders", nil, "tier_not_granted")
	node.Basic(site.Editor).CallError("list_orders", nil, "missing_capability")

	listed := clerk.Call("list_orders", rig.Args{"status": "Processing"}).Want(rig.Args{"total": 1, "items.0.total": "24.00", "items.0.billing.email": "j***@mail.example"})
	clerk.Call("list_orders", rig.Args{"status": "completed"}).Want(rig.Args{"total": 0})
	staffNote := rig.Args{"id": id, "note": "Joanna Quill rang from joanna@mail.example.", "confirm": true}
	clerk.CallError("add_order_note", staffNote, "tier_not_granted")
	admin.Call("add_order_note", staffNote).Want(rig.Args{"undoable": false})
	order := clerk.Call("get_order", rig.Args{"id": id}).Want(rig.Args{
		"line_items.0.name": "Mug", "line_items.0.quantity": 2, "billing.country": "GB", "notes.0.note": "J*** Q*** rang from j***@mail.example.",
	})
	rig.Lacks(t, listed.String()+order.String(), "Joanna", "joanna", "Quill", "Harbour", "Whitby", "YO21", "01947")
	revealed := clerk.Call("get_order", rig.Args{"id": id, "reveal": true}).Want(rig.Args{"billing.phone": billing["phone"], "customer_note": customersNote})
	rig.Lacks(t, revealed.String(), "wc_order_", "203.0.113.9")

	complete := rig.Args{"id": id, "status": "completed"}
	admin.CallError("set_order_status", complete, "not_confirmed")
	clerk.CallError("set_order_status", catalogueConfirmed(complete), "tier_not_granted")
	admin.CallError("set_order_status", rig.Args{"id": id, "status": "lost", "confirm": true}, "wordpress_refused")
	admin.CallError("add_order_note", rig.Args{"id": id, "note": "Dear j***@mail.example", "customer_note": true, "confirm": true}, "masked_value")
	admin.CallError("add_order_note", rig.Args{"id": id + 100, "note": "Lost", "confirm": true}, "wordpress_refused")
	rig.Equal(t, "mails so far", len(mailed()), 0)

	completed := admin.Call("set_order_status", complete).Want(rig.Args{"status": "completed", "undoable": false})
	admin.CallError("undo_change", catalogueConfirmed(catalogueUndo(completed)), "not_undoable")
	admin.Call("add_order_note", rig.Args{"id": id, "note": "On its way.", "customer_note": true, "confirm": true})
	rig.Equal(t, "mails", mailed(), []string{"joanna@mail.example", "joanna@mail.example"})
	site.REST(site.Admin, "GET", "/wc/v3/orders", nil).JSON().Want(rig.Args{"0.status": "completed"})
}

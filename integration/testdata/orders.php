<?php
// A stand-in for WooCommerce's routes of orders. A completed order and a customer's note each send a mail.

function stand_in_order(WP_REST_Request $request): array|WP_Error {
	return get_option('orders')[$request['id']] ?? new WP_Error('woocommerce_rest_shop_order_invalid_id', 'Invalid ID.', ['status' => 404]);
}

add_action('init', function (): void {
	array_map([get_role('administrator'), 'add_cap'], ['read_private_shop_orders', 'edit_shop_orders']);
}, 0);

add_action('rest_api_init', function (): void {
	$route = fn (string $method, string $path, callable $callback, array $args = []): bool => register_rest_route('wc/v3', "/orders$path", [
		'methods' => $method, 'callback' => $callback, 'args' => $args, 'permission_callback' => fn (): bool => current_user_can('edit_shop_orders'),
	]);
	$route('GET', '', function (WP_REST_Request $request): WP_REST_Response {
		$orders = array_filter(get_option('orders'), fn (array $order): bool => in_array($request['status'], [null, $order['status']], true));
		return new WP_REST_Response(array_values($orders), 200, ['X-WP-Total' => count($orders)]);
	});
	$route('GET', '/(?P<id>\d+)', 'stand_in_order');
	$route('POST', '/(?P<id>\d+)', function (WP_REST_Request $request): array {
		$order = ['status' => $request['status']] + stand_in_order($request);
		update_option('orders', [$order['id'] => $order] + get_option('orders'));
		if ($order['status'] === 'completed') {
			wp_mail($order['billing']['email'], 'Completed', 'On its way.');
		}
		return $order;
	}, ['status' => ['type' => 'string', 'enum' => ['processing', 'completed', 'refunded']]]);
	$route('GET', '/(?P<id>\d+)/notes', fn (): array => get_option('order_notes', []));
	$route('POST', '/(?P<id>\d+)/notes', function (WP_REST_Request $request): array|WP_Error {
		if (is_wp_error($order = stand_in_order($request))) {
			return $order;
		}
		$notes = get_option('order_notes', []);
		$note = ['id' => count($notes) + 1, 'author' => wp_get_current_user()->display_name, 'note' => $request['note'], 'customer_note' => $request['customer_note']];
		update_option('order_notes', [$note, ...$notes]);
		if ($note['customer_note']) {
			wp_mail($order['billing']['email'], 'A note', $note['note']);
		}
		return $note;
	});
});

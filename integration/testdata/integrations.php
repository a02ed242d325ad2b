<?php
// Stand-ins for Yoast SEO, ACF, WooCommerce, Elementor and Polylang: the routes and fields that the gateway uses, with their quirks.

$route = fn (string $namespace, string $path, string $methods, string $capability, callable $callback) => add_action('rest_api_init',
	fn () => register_rest_route($namespace, $path, ['methods' => $methods, 'callback' => $callback, 'permission_callback' => fn () => current_user_can($capability)]));

// Yoast SEO
add_action('wp_roles_init', fn (WP_Roles $roles) => $roles->get_role('administrator')->capabilities['wpseo_manage_options'] = true);
const YOAST_COLUMNS = ['seo_title' => '_yoast_wpseo_title', 'meta_description' => '_yoast_wpseo_metadesc', 'focus_keyphrase' => '_yoast_wpseo_focuskw'];
foreach (YOAST_COLUMNS as $key) {
	register_post_meta('post', $key, ['show_in_rest' => true, 'single' => true, 'auth_callback' => '__return_true']);
}
add_action('rest_api_init', fn () => register_rest_field(['post', 'page'], 'yoast_head_json', ['get_callback' => fn (array $post): array => [
	'title' => get_post($post['id'])->_yoast_wpseo_title ?: get_the_title($post['id']), 'robots' => ['index' => 'index'],
]]));
add_action('wp_head', fn () => printf('<meta name="description" content="%s" />', esc_attr(get_queried_object()->_yoast_wpseo_metadesc ?? '')));
$route('yoast/v1', 'bulk_editor/posts', 'GET', 'wpseo_manage_options', fn (WP_REST_Request $r): array => ['total_pages' => 1, 'posts' => array_map(
	fn (WP_Post $post): array => ['id' => $post->ID, 'editable' => true] + array_map(fn (string $key): string => $post->$key, YOAST_COLUMNS),
	get_posts(['post_type' => $r['content_type'], 's' => $r['search'], 'post_status' => 'any']))]);
$route('yoast/v1', 'bulk_editor/update_search', 'POST', 'wpseo_manage_options', function (WP_REST_Request $r): array {
	[$item] = $r['items'];
	foreach (array_intersect_key(YOAST_COLUMNS, $item) as $column => $key) update_post_meta($item['id'], $key, wp_slash(sanitize_text_field($item[$column])));
	return ['results' => [['id' => $item['id'], 'success' => true]]];
});

// ACF
const ACF_FIELDS = [
	'subtitle' => ['type' => ['string', 'null'], 'required' => true],
	'seats' => ['type' => ['number', 'null'], 'maximum' => 500],
	'size' => ['type' => ['string', 'null'], 'enum' => ['small', 'large']],
	'contact_email' => ['type' => ['string', 'null'], 'format' => 'email'],
];
add_action('rest_api_init', fn () => register_rest_field('user', 'acf', ['get_callback' => fn (): array => []]));
add_action('rest_api_init', fn () => register_rest_field('post', 'acf', [
	'schema' => ['type' => 'object', 'properties' => ACF_FIELDS],
	'get_callback' => function (array $post): array {
		$values = array_map(fn (string $name) => get_post_meta($post['id'], $name, true), array_combine(array_keys(ACF_FIELDS), array_keys(ACF_FIELDS)));
		return ['seats' => is_numeric($values['seats']) ? +$values['seats'] : ''] + $values;
	},
	'update_callback' => function (array $values, WP_Post $post): void {
		foreach ($values['_acf_field_key_map'] ?? [] as $key => $name) $values[$name] = $values[$key];
		foreach (array_intersect_key($values, ACF_FIELDS) as $name => $value) update_post_meta($post->ID, $name, $value ?? '');
	},
]));

// WooCommerce
const PRODUCT = [
	'sku' => '', 'regular_price' => '', 'sale_price' => '', 'date_on_sale_from' => null, 'date_on_sale_to' => null,
	'manage_stock' => false, 'stock_quantity' => null, 'stock_status' => 'instock', 'backorders' => 'no',
];
add_action('init', function (): void {
	register_post_type('product', ['public' => true, 'show_in_rest' => true, 'supports' => ['title', 'editor', 'excerpt']]);
	register_post_type('product_variation');
});
function stand_in_variations(int $id): array {
	return get_posts(['post_type' => 'product_variation', 'post_parent' => $id, 'fields' => 'ids', 'orderby' => 'ID', 'order' => 'ASC']);
}
function stand_in_product(int $id): array {
	return ['id' => $id, 'type' => stand_in_variations($id) ? 'variable' : 'simple'] + (get_post($id)->product ?: PRODUCT);
}
$route('wc/v3', 'products', 'GET', 'manage_options', fn (WP_REST_Request $r): array => array_map('stand_in_product', wp_parse_id_list($r['include'])));
$route('wc/v3', 'products/(?P<id>\d+)/variations', 'GET', 'manage_options', fn (WP_REST_Request $r): WP_REST_Response => new WP_REST_Response(
	$all = array_map('stand_in_product', stand_in_variations($r['id'])), 200, ['X-WP-Total' => count($all)]));
$route('wc/v3', 'products/(?:\d+/variations/)?(?P<id>\d+)', 'GET,POST', 'manage_options', function (WP_REST_Request $r) {
	if ($sent = $r->get_json_params()) {
		if (!empty($sent['sku']) && get_posts(['post_type' => 'product', 'post_status' => 'any', 'meta_key' => '_sku', 'meta_value' => $sent['sku'], 'exclude' => $r['id']])) {
			return new WP_Error('product_invalid_sku', 'Invalid or duplicated SKU.', ['status' => 400]);
		}
		$product = array_merge(PRODUCT, array_intersect_key($sent + stand_in_product($r['id']), PRODUCT));
		if ((float) $product['sale_price'] >= (float) $product['regular_price']) $product['sale_price'] = '';
		$product['date_on_sale_to'] = $product['date_on_sale_to'] ?: null;
		if (!$product['manage_stock']) $product['stock_quantity'] = null;
		else $product['stock_status'] = $product['stock_quantity'] > 0 ? 'instock' : 'outofstock';
		wp_update_post(['ID' => $r['id'], 'meta_input' => ['product' => $product, '_sku' => $product['sku'], '_price' => $product['sale_price'] ?: $product['regular_price']]]);
	}
	return stand_in_product($r['id']);
});

// Elementor
foreach (['_elementor_edit_mode', '_elementor_data'] as $key) {
	register_post_meta('page', $key, ['show_in_rest' => ['schema' => ['context' => ['edit']]], 'single' => true, 'auth_callback' => '__return_true']);
}
add_filter('the_content', function (string $content): string {
	$post = get_post();
	if (!$post || $post->_elementor_edit_mode !== 'builder') return $content;
	if (!$post->_elementor_element_cache) {
		[$data, $page] = [json_decode($post->_elementor_data, true) ?: [], ''];
		array_walk_recursive($data, function ($value, $key) use (&$page): void { $page .= in_array($key, ['title', 'editor', 'html'], true) ? $value : ''; });
		update_post_meta($post->ID, '_elementor_element_cache', wp_slash($page));
	}
	return $post->_elementor_element_cache;
});
$route('elementor/v1', 'cache', 'DELETE', 'manage_options', fn (): bool => delete_post_meta_by_key('_elementor_element_cache'));

// Polylang
$route('pll/v1', 'languages', 'GET', 'read', fn (): array => [
	['slug' => 'en', 'name' => 'English', 'locale' => 'en_US', 'home_url' => home_url('/'), 'is_default' => true],
	['slug' => 'fr', 'name' => 'Français', 'locale' => 'fr_FR', 'home_url' => home_url('/fr/'), 'is_default' => false],
]);
$route('pll/v1', 'settings', 'GET', 'manage_options', fn (): array => ['sync' => []]);
add_action('init', fn () => register_block_type('polylang/language-switcher', ['render_callback' => fn (): string => '<li class="lang-item lang-item-fr no-translation"></li>']));
add_action('wp_insert_post', fn (int $id, WP_Post $post, bool $update) => $update || add_post_meta($id, 'language', $_GET['lang'] ?? 'en'), 10, 3);
$in_french = fn (string $link): string => str_replace(home_url('/'), home_url('/fr/'), $link);
add_filter('post_link', fn (string $link, WP_Post $post): string => $post->language === 'fr' ? $in_french($link) : $link, 10, 2);
add_filter('term_link', fn (string $link): string => ($_GET['lang'] ?? '') === 'fr' ? $in_french($link) : $link);
function pll_get_post_language(int $id): string {
	return get_post($id)->language;
}

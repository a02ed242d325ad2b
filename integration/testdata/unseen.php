<?php
// Stand-ins for what keeps a change from visitors: two page builders, a page cache, and a plugin that holds menu locations
// and a field. The option "unseen" switches on "cache" and "languages".

function unseen_is(string $mode): bool {
	return get_option('unseen') === $mode;
}

// One builder replaces the body wherever it is rendered. The other replaces the whole template.
add_filter('the_content', fn (string $body): string => get_post_meta(get_the_ID(), '_layout', true) ?: $body, 99);
add_action('template_redirect', function (): void {
	if (is_singular() && $canvas = get_post_meta(get_the_ID(), '_canvas', true)) {
		exit("<html><body>$canvas</body></html>");
	}
}, 99);

add_action('template_redirect', function (): void {
	if (!unseen_is('cache') || $_SERVER['REQUEST_METHOD'] !== 'GET' || is_404()) {
		return;
	}
	$key = 'copy_' . md5(strtok($_SERVER['REQUEST_URI'], '?'));
	if ($copy = get_option($key)) {
		header('X-Cache: HIT');
		exit($copy);
	}
	ob_start();
	add_action('shutdown', fn (): bool => update_option($key, ob_get_contents(), false), 0);
}, 98);

add_action('init', function (): void {
	register_nav_menu('primary', 'Primary');
	register_post_meta('post', 'source', ['show_in_rest' => true, 'single' => true, 'type' => 'string']);
	add_shortcode('crash', fn (): string => no_such_function());
});
add_action('wp_footer', function (): void {
	unseen_is('languages') ? wp_page_menu() : wp_nav_menu(['theme_location' => 'primary', 'fallback_cb' => false]);
});

add_filter('wp_insert_post_data', fn (array $new, array $post): array =>
	get_post_meta($post['ID'] ?? 0, '_held', true) ? ['post_title' => get_post($post['ID'])->post_title] + $new : $new, 10, 2);
add_filter('upload_mimes', fn (array $types): array => $types + ['heic' => 'image/heic']);
add_filter('wp_check_filetype_and_ext', fn (array $found, string $file, string $name): array =>
	str_ends_with($name, '.heic') ? ['ext' => 'heic', 'type' => 'image/heic', 'proper_filename' => false] : $found, 10, 3);
add_filter('wp_prevent_unsupported_mime_type_uploads', '__return_false');

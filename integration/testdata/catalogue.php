<?php
// What the catalogue's tests need of a site: taxonomies, a menu location, a secret setting, a
// plugin directory that is a local file, and an error message that holds personal data.

add_action('init', function () {
	register_taxonomy('genre', 'post', ['label' => 'Genres', 'public' => true, 'show_in_rest' => true, 'rest_base' => 'genres']);
	register_taxonomy('lead_source', 'post', ['label' => 'Lead sources', 'public' => false, 'show_in_rest' => true]);
	register_nav_menu('primary', 'Primary');
	register_setting('general', 'shop_api_key', ['type' => 'string', 'show_in_rest' => true]);
});

add_filter('plugins_api', function ($result, $action, $args) {
	return (object) ['download_link' => WP_CONTENT_DIR . "/$args->slug.zip", 'language_packs' => []];
}, 10, 3);

add_filter('rest_pre_insert_comment', function ($comment) {
	if ($comment['comment_content'] !== 'Refused by a plugin') {
		return $comment;
	}
	$parent = get_comment($comment['comment_parent']);
	return new WP_Error('no_answer', "We do not answer $parent->comment_author_email at $parent->comment_author_IP.", ['status' => 400]);
});

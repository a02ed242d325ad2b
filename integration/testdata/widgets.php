<?php
// Two widget areas, a folder for a classic theme, and a widget that keeps its settings out of the REST API.

register_theme_directory(WP_CONTENT_DIR . '/classic-themes');

add_action('widgets_init', function (): void {
	register_sidebar(['id' => 'side', 'name' => 'Side Bar']);
	register_sidebar(['id' => 'foot', 'name' => 'Footer']);
	register_widget(new class ('mailer', 'Mailer') extends WP_Widget {
		public function widget($args, $instance): void {}
	});
});

// WordPress 6.1 keeps a site's styles for a minute.
add_action('save_post_wp_global_styles', fn (): bool => delete_transient('global_styles_' . get_stylesheet()));

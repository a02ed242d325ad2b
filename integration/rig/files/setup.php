<?php
// Gives a copy of the installed database its own address, and each user a new application password.
[$url, $permalinks, $network] = $args;
global $wp_rewrite;

$installed = get_option('home');
foreach (['guid', 'post_content'] as $column) {
	$wpdb->query($wpdb->prepare("UPDATE $wpdb->posts SET $column = REPLACE($column, %s, %s)", $installed, $url));
}
update_option('home', $url);
update_option('siteurl', $url);
$wp_rewrite->set_permalink_structure($permalinks);
delete_option('rewrite_rules');

if ($network) {
	require_once ABSPATH . 'wp-admin/includes/upgrade.php';
	foreach ($wpdb->tables('ms_global') as $table => $name) {
		$wpdb->$table = $name;
	}
	install_network();
	populate_network(1, $network['domain'], get_option('admin_email'), 'Test Network', $network['path']);
	$wpdb->update($wpdb->sitemeta, ['meta_value' => (int) $network['subdomains']], ['meta_key' => 'subdomain_install']);
	// WordPress takes passwords to be in use per network, and its REST route sets this the same way.
	$wpdb->insert($wpdb->sitemeta, ['site_id' => 1, 'meta_key' => 'using_application_passwords', 'meta_value' => '1']);
}

return array_map(
	fn (WP_User $user): string => WP_Application_Passwords::create_new_application_password($user->ID, ['name' => 'Tests'])[0],
	get_users(['orderby' => 'ID']),
);

<?php
// Installs the database that every site of one WordPress version starts as a copy of.
[$users] = $args;
require_once ABSPATH . 'wp-admin/includes/upgrade.php';

// The installer would ask the site for a page, to learn whether pretty permalinks work.
add_filter('pre_http_request', fn (): WP_Error => new WP_Error('offline'));
wp_install('Test Site', $users[0]['Login'], $users[0]['Email'], true, '', $users[0]['Password']);
foreach ($users as $user) {
	wp_insert_user([
		'ID' => username_exists($user['Login']) ?: 0,
		'user_login' => $user['Login'],
		'user_email' => $user['Email'],
		'user_pass' => $user['Password'],
		'display_name' => $user['Name'],
		'role' => $user['Role'],
	]);
}
wp_set_password($users[0]['Password'], 1);

// The tables' files are copied next, so they must be complete on disk.
$wpdb->query('FLUSH TABLES');

// A registration's date has whole seconds, and the users must be older than anything that a test stores.
time_sleep_until(time() + 1.01);

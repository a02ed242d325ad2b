<?php
// Runs the posted code inside the site, as its first administrator, and prints what the code returns.
$rig_call = json_decode(file_get_contents('php://input'), true);
if ($rig_call['installing']) {
	define('WP_INSTALLING', true);
}
require $rig_call['folder'] . '/wp-load.php';
require_once ABSPATH . 'wp-admin/includes/admin.php';
if (!$rig_call['installing']) {
	wp_set_current_user(1);
}

$rig_result = (function (string $rig_code, array $args): mixed {
	global $wpdb;
	return eval($rig_code);
})($rig_call['code'], $rig_call['args']);
if (is_wp_error($rig_result)) {
	throw new RuntimeException($rig_result->get_error_code() . ': ' . $rig_result->get_error_message());
}
echo "\n--result--\n", json_encode($rig_result, JSON_THROW_ON_ERROR), "\n--result--\n";

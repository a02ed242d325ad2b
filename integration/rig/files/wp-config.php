<?php
// One site's settings. site.json, beside this file, holds all that differs between sites.
$rig = json_decode(file_get_contents(__DIR__ . '/site.json'), true);

if ($rig['record'] && empty($_SERVER['RIG_DIRECT'])) {
	file_put_contents(__DIR__ . '/requests.jsonl', json_encode([
		'Method' => $_GET['_method'] ?? $_SERVER['HTTP_X_HTTP_METHOD_OVERRIDE'] ?? $_SERVER['REQUEST_METHOD'],
		'Began' => $_SERVER['REQUEST_TIME_FLOAT'],
		'URI' => $_SERVER['REQUEST_URI'],
		'User' => $_SERVER['PHP_AUTH_USER'] ?? '',
		'Password' => $_SERVER['PHP_AUTH_PW'] ?? '',
		'Remote' => $_SERVER['REMOTE_ADDR'] ?? '',
		'HTTPS' => ($_SERVER['HTTPS'] ?? '') === 'on',
		'Header' => array_map(fn (string $value): array => [$value], getallheaders()),
		'Body' => file_get_contents('php://input', length: 1 << 16),
	], JSON_INVALID_UTF8_SUBSTITUTE) . "\n", FILE_APPEND | LOCK_EX);
}

foreach ($rig['constants'] as $name => $value) {
	define($name, $value);
}
unset($rig, $name, $value);

ini_set('error_log', __DIR__ . '/php.log');
$table_prefix = 'wp_';

// No mail leaves a throw-away site. WordPress adopts hooks that are set before it loads.
$GLOBALS['wp_filter']['pre_wp_mail'][10][] = ['function' => '__return_true', 'accepted_args' => 0];

require_once ABSPATH . 'wp-settings.php';

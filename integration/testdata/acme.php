<?php
// A plugin with abilities and REST routes. Most of its tools answer with what they were given.

function acme_object( array $properties, array $required = array() ): array {
	return array( 'type' => 'object', 'properties' => $properties, 'required' => $required );
}

function acme_ability( string $name, array $input, array $annotations, ?callable $run = null, array $meta = array( 'show_in_rest' => true ) ): void {
	wp_register_ability( "acme/$name", array(
		'label'               => $name,
		'description'         => get_option( "acme_about_$name", "The ability $name." ),
		'category'            => 'site',
		'input_schema'        => $input,
		'execute_callback'    => $run ?? fn( $given = null ) => array( 'given' => $given, 'as' => get_current_user_id() ),
		'permission_callback' => fn() => 'ping' === $name || current_user_can( 'edit_posts' ),
		'meta'                => $meta + array( 'annotations' => $annotations ),
	) );
}

add_action( 'wp_abilities_api_init', function (): void {
	$text   = array( 'type' => 'string' );
	$number = array( 'type' => 'integer' );
	$reads  = array( 'readonly' => true );
	acme_ability( 'get-report', acme_object( array(
		'days'   => $number,
		'full'   => array( 'type' => 'boolean' ),
		'tags'   => array( 'type' => 'array', 'items' => $text ),
		'rows'   => array( 'type' => 'array', 'items' => acme_object( array( 'n' => $number ) ) ),
		'filter' => array( 'type' => 'object', 'properties' => array() ),
	) ), $reads );
	acme_ability( 'ping', array(), $reads );
	acme_ability( 'double', $number, $reads, fn( $n ) => 2 * $n );
	acme_ability( 'get-customer', array(), $reads, fn() => array( 'email' => 'jane@example.org', 'api_key' => 'sk-customer' ) );
	acme_ability( 'get-trouble', array(), $reads, fn() => new WP_Error( 'acme_trouble', 'No order for jane@example.org.' ) );
	acme_ability( 'save-note', acme_object( array( 'name' => $text, 'text' => $text + array( 'default' => '' ) ), array( 'name' ) ), array() );
	acme_ability( 'remove-note', acme_object( array( 'id' => $number ) ), array( 'destructive' => true, 'idempotent' => true ) );
	acme_ability( 'run-sql', acme_object( array( 'query' => $text ), array( 'query' ) ), array(), function ( array $input ): array {
		global $wpdb;
		return array( 'rows' => $wpdb->get_results( $input['query'] ), 'error' => $wpdb->last_error, 'given' => array_keys( $input ) );
	} );
	acme_ability( 'read-file', acme_object( array( 'path' => $text ), array( 'path' ) ), $reads );
	acme_ability( 'search-files', acme_object( array( 'text' => $text, 'path' => $text + array( 'default' => '.' ) ) ), $reads );
	acme_ability( 'write-files', acme_object( array( 'files' => array( 'type' => 'array', 'items' => acme_object( array( 'path' => $text ) ) ) ) ), array() );
	acme_ability( 'run-cli', acme_object( array( 'command' => $text ), array( 'command' ) ), array() );

	$adapter_only = array( 'mcp' => array( 'public' => true ) );
	acme_ability( 'get-stock', acme_object( array( 'sku' => $text ) ), $reads, null, $adapter_only );
	acme_ability( 'wipe-stock', array(), array( 'destructive' => true ), null, $adapter_only );

	for ( $i = 0; $i < get_option( 'acme_filler', 0 ); $i++ ) {
		acme_ability( "filler-$i", acme_object( array( 'n' => $number ) ), $reads );
	}
} );

add_action( 'rest_api_init', function (): void {
	$echo  = fn( WP_REST_Request $r ) => array( 'method' => $r->get_method(), 'path' => (object) $r->get_url_params(), 'given' => (object) $r->get_params() );
	$route = fn( string $methods, array $args = array() ) => array(
		'methods' => $methods, 'callback' => $echo, 'permission_callback' => '__return_true', 'args' => $args,
	);
	register_rest_route( 'acme/v1', '/orders', $route( 'GET', array(
		'status'  => array( 'type' => 'array', 'default' => 'open', 'items' => array( 'type' => 'string', 'enum' => array( 1 => 'open', 3 => 'paid' ) ) ),
		'after'   => array( 'type' => 'string', 'format' => 'date-time' ),
		'_method' => array( 'type' => 'string' ),
	) ) );
	register_rest_route( 'acme/v1', '/orders/(?P<id>[\d]+)', array(
		'args' => array( 'id' => array( 'type' => 'integer' ) ),
		$route( 'GET' ),
		$route( 'PUT', array( 'note' => array( 'type' => 'string', 'required' => true ) ) ),
		$route( 'DELETE', array( 'force' => array( 'type' => 'boolean' ) ) ),
	) );
	register_rest_route( 'acme/v1', '/reports/secret', $route( 'GET' ) );
	register_rest_route( 'acme/v1', '/reports/(?P<slug>[^/]+(?:/[^/]+)?)', $route( 'GET' ) );
} );

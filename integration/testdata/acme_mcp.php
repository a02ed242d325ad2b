<?php
// A plugin with MCP endpoints of its own:
//   /acme/v1/mcp      stateless, in JSON
//   /acme/v1/stream   with sessions, in server-sent events
//   /acme/v1/keyed    signs in with a key of its own
//   /acme/v1/adapter  with sessions, and abilities behind three tools as in WordPress's MCP Adapter

const ACME_KEY = 'acme-key-0123456789';

function acme_tools( string $endpoint ): array {
	$object = fn( array $properties ) => array( 'type' => 'object', 'properties' => $properties );
	$text   = array( 'type' => 'string' );
	if ( 'adapter' === $endpoint ) {
		return array(
			array( 'name' => 'mcp-adapter-discover-abilities', 'annotations' => array( 'readOnlyHint' => true ) ),
			array( 'name' => 'mcp-adapter-get-ability-info', 'inputSchema' => $object( array( 'ability_name' => $text ) ) ),
			array( 'name' => 'mcp-adapter-execute-ability', 'inputSchema' => $object( array( 'ability_name' => $text, 'parameters' => $object( array() ) ) ) ),
		);
	}
	$reads = array( 'readOnlyHint' => true );
	$tools = array(
		array( 'name' => 'get-Traffic', 'description' => null, 'inputSchema' => $object( array( 'days' => array( 'type' => 'int' ) ) ), 'annotations' => $reads ),
		array( 'name' => 'get_post', 'inputSchema' => array(), 'annotations' => $reads ),
		array( 'name' => 'get_remote', 'inputSchema' => $object( array( 'a' => array( '$ref' => 'https://example.com/a.json' ) ) ), 'annotations' => $reads ),
		array( 'name' => 'get_unmarked', 'annotations' => array() ),
		array( 'name' => 'purge', 'inputSchema' => $object( array( 'how' => $text ) ) ),
	);
	if ( current_user_can( 'manage_options' ) ) {
		$tools[] = array( 'name' => 'get_licence', 'annotations' => $reads );
	}
	return $tools;
}

function acme_adapt( string $tool, array $arguments ): array {
	$public = array_filter( wp_get_abilities(), fn( $ability ) => ! empty( $ability->get_meta()['mcp']['public'] ) );
	if ( 'mcp-adapter-discover-abilities' === $tool ) {
		return array( 'abilities' => array_values( array_map( fn( $ability ) => array( 'name' => $ability->get_name() ), $public ) ) );
	}
	$ability = $public[ $arguments['ability_name'] ];
	if ( 'mcp-adapter-get-ability-info' === $tool ) {
		return array( 'name' => $ability->get_name(), 'description' => $ability->get_description(), 'input_schema' => $ability->get_input_schema(), 'meta' => $ability->get_meta() );
	}
	// The Adapter declares its parameters as a required object, and hands them on as they are.
	$parameters = $arguments['parameters'] ?? null;
	$result     = rest_validate_value_from_schema( $parameters, array( 'type' => 'object' ), 'parameters' );
	if ( true === $result ) {
		$result = $ability->execute( $parameters || $ability->get_input_schema() ? $parameters : null );
	}
	return is_wp_error( $result ) ? array( 'success' => false, 'error' => $result->get_error_message() ) : array( 'success' => true, 'data' => $result );
}

function acme_answer( string $endpoint, string $method, array $params ): array {
	if ( 'initialize' === $method ) {
		return array( 'protocolVersion' => '2025-06-18', 'capabilities' => array( 'tools' => array() ) );
	}
	if ( 'tools/list' === $method ) {
		$pages = array_chunk( acme_tools( $endpoint ), 3 );
		$page  = (int) ( $params['cursor'] ?? 0 );
		return array( 'tools' => $pages[ $page ], 'nextCursor' => isset( $pages[ $page + 1 ] ) ? (string) ( $page + 1 ) : null );
	}
	$how = $params['arguments']['how'] ?? '';
	if ( 'crash' === $how ) {
		exit( 'Out of memory' );
	}
	$data = 'adapter' === $endpoint ? acme_adapt( $params['name'], $params['arguments'] ) : array(
		'tool' => $params['name'], 'given' => (object) $params['arguments'], 'as' => get_current_user_id(), 'note' => 'Ask jane@example.org for ' . ACME_KEY,
	);
	return array( 'content' => array( array( 'type' => 'text', 'text' => wp_json_encode( $data ) ) ), 'isError' => 'badly' === $how );
}

function acme_serve( WP_REST_Request $request ): WP_REST_Response {
	$endpoint = strtolower( $request->get_url_params()['endpoint'] );
	$message  = json_decode( $request->get_body(), true ) ?? array( 'method' => '' );
	$headers  = array();
	if ( in_array( $endpoint, array( 'stream', 'adapter' ), true ) ) {
		if ( 'initialize' === $message['method'] ) {
			$headers['Mcp-Session-Id'] = wp_generate_uuid4();
			add_user_meta( get_current_user_id(), 'acme_session', $headers['Mcp-Session-Id'] );
		} elseif ( ! in_array( $request->get_header( 'Mcp-Session-Id' ), get_user_meta( get_current_user_id(), 'acme_session' ), true ) ) {
			$error = array( 'code' => -32602, 'message' => 'adapter' === $endpoint ? 'Invalid params: Invalid or expired session' : 'Not found' );
			return new WP_REST_Response( array( 'jsonrpc' => '2.0', 'id' => null, 'error' => $error ), 'adapter' === $endpoint ? 200 : 404 );
		}
	}
	if ( ! isset( $message['id'] ) ) {
		return new WP_REST_Response( null, 202 );
	}
	if ( 'halfway' === ( $message['params']['arguments']['how'] ?? '' ) ) {
		$error = array( 'code' => -32602, 'message' => 'The second training session is full.' );
		return new WP_REST_Response( array( 'jsonrpc' => '2.0', 'id' => $message['id'], 'error' => $error ), 400 );
	}
	$reply = array( 'jsonrpc' => '2.0', 'id' => $message['id'], 'result' => acme_answer( $endpoint, $message['method'], $message['params'] ) );
	if ( 'stream' !== $endpoint ) {
		return new WP_REST_Response( $reply, 200, $headers );
	}
	foreach ( $headers + array( 'Content-Type' => 'text/event-stream' ) as $name => $value ) {
		header( "$name: $value" );
	}
	echo ": hello\r\n\r\ndata: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"}\r\n\r\nevent: message\r\n";
	exit( preg_replace( '/^/m', 'data: ', wp_json_encode( $reply, JSON_PRETTY_PRINT ) ) . "\r\n\r\n" );
}

add_action( 'rest_api_init', fn() => register_rest_route( 'acme/v1', '/(?P<endpoint>mcp|stream|keyed|adapter)', array(
	'methods'             => 'POST',
	'callback'            => 'acme_serve',
	'permission_callback' => fn( WP_REST_Request $request ) => ACME_KEY === $request->get_header( 'X-Acme-Key' )
		|| 'keyed' !== $request->get_url_params()['endpoint'] && is_user_logged_in(),
) ) );

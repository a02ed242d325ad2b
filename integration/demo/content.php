<?php
// A small gardening site, with something of each kind for an agent to find.
[$editor, $author] = $args;

update_option('blogname', 'The Allotment');
update_option('blogdescription', 'Notes from a small vegetable garden');
foreach ([1, 2, 3] as $installed) {
	wp_delete_post($installed, true);
}

$block = fn (string $text): string => str_starts_with($text, '# ')
	? '<!-- wp:heading --><h2 class="wp-block-heading">' . substr($text, 2) . '</h2><!-- /wp:heading -->'
	: "<!-- wp:paragraph --><p>$text</p><!-- /wp:paragraph -->";

$posts = [
	['page', 'publish', $editor, '', 'About', ['Ten metres by twenty of heavy clay, and what it has taught us.', 'To visit, call 555 0100.']],
	['post', 'publish', $editor, 'Soil', 'Compost without the fuss', [
		'A heap wants about as much brown as green, and to be as damp as a wrung-out sponge.',
		'# When it smells', 'It is too wet. Fork in torn cardboard and leave the lid off for a day.',
	]],
	['post', 'publish', $author, 'Vegetables', 'Tomatoes on a cold plot', [
		'Sow indoors eight weeks before the last frost, and plant deep: the buried stem grows roots.',
		'# Watering', 'Split fruit comes from a dry week followed by a soaking. Little and often is better.', 'Spare seedlings are free: call 555&nbsp;0100.',
	]],
	['post', 'publish', $author, 'Vegetables', 'Garlic goes in before winter', [
		'Cloves need a month of cold to divide into bulbs. Plant them point up, a hand apart.', 'We have cloves left over. Call <strong>555 0100</strong> and fetch some.',
	]],
	['post', 'draft', $editor, 'Soil', 'Is digging worth it?', ['Half of the plot was dug this year, and half only mulched.']],
];
foreach ($posts as $i => [$type, $status, $user, $category, $title, $texts]) {
	$id = wp_insert_post([
		'post_type' => $type,
		'post_status' => $status,
		'post_author' => $user,
		'post_title' => $title,
		'post_content' => implode("\n\n", array_map($block, $texts)),
		'post_date' => wp_date('Y-m-d 09:00:00', time() - (count($posts) - $i) * WEEK_IN_SECONDS),
		'post_category' => $category ? [wp_create_category($category)] : [],
	]);
	if ($type === 'post' && $status === 'publish') {
		wp_insert_comment([
			'comment_post_ID' => $id,
			'comment_author' => 'A reader',
			'comment_author_email' => 'reader@example.com',
			'comment_content' => 'Does this work in pots too?',
			'comment_approved' => $i % 2,
		]);
	}
}

package fault

// BuilderPage is the reason for an edit of a body that visitors do not get.
var BuilderPage = refusal("builder_page", "Elementor builds the page from data of its own, so an edit of its content would not show.")

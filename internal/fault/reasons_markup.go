package fault

// InvalidBlocks is the reason for markup that is well formed, but is not what its blocks save.
var InvalidBlocks = failure("invalid_blocks", "The block editor would reject the new markup. The message gives each fix.")

package posts

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// VersionOf is the version of a post as WordPress gives it, or "" if that is no post.
func VersionOf(answer jsontext.Value) string {
	var p Post
	if json.Unmarshal(answer, &p) != nil {
		return ""
	}
	return p.version().String()
}

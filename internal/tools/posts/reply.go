package posts

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// reply is Reply, but for the content. The JSON encoder would check, decode and encode that again,
// at nearly the cost of all the rest of get_post.
func (v postView) reply() (tools.Plan, error) {
	const name = `,"content":`
	content := v.Content
	if content == nil || !utf8.Valid(content) {
		return tools.Reply(v)
	}
	v.Content = nil
	result, err := tools.Reply(v)
	if err != nil {
		return result, err
	}
	result.Buffer = wordpress.NewBuffer()
	result.Buffer.Grow(len(result.JSON) + len(name) + len(content))
	open := append(result.Buffer.AvailableBuffer(), result.JSON[:len(result.JSON)-1]...)
	result.JSON = append(appendReadable(append(open, name...), content), '}')
	return result, nil
}

// appendReadable copies valid JSON without PHP's escapes of slashes and of all that is not ASCII,
// which cost a model tokens and end up in the text that it writes back.
func appendReadable(out, value []byte) []byte {
	for {
		at := bytes.IndexByte(value, '\\')
		if at < 0 {
			return append(out, value...)
		}
		out, value = append(out, value[:at]...), value[at:]
		length := len(`\n`)
		if value[1] == '/' {
			out = append(out, '/')
		} else if r, n := escapedRune(value); r >= utf8.RuneSelf {
			out, length = utf8.AppendRune(out, r), n
		} else {
			out = append(out, value[:length]...)
		}
		value = value[length:]
	}
}

// escapedRune reads \uXXXX, or a surrogate pair of them, at the start of value. It returns 0 for any other escape.
func escapedRune(value []byte) (r rune, length int) {
	const width = len(`\uXXXX`)
	unit := func(value []byte) rune {
		if !bytes.HasPrefix(value, []byte(`\u`)) {
			return 0
		}
		n, _ := strconv.ParseUint(string(value[2:width]), 16, 16)
		return rune(n)
	}
	if r = unit(value); utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, unit(value[width:])); pair != utf8.RuneError {
			return pair, 2 * width
		}
	}
	return r, width
}

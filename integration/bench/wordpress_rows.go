package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const wordPressConnections = 4

// wordPressRows measure the gateway on real WordPress, against its REST API with default fields, through the same Caddy.
var wordPressRows = []row{
	// No gateway can beat this row without a cache: WordPress is asked directly, and for nothing but the id.
	{"wp_limit", "REST read", 0, func(b *bench) pair {
		node := b.serve(rig.Config{Plain: true})
		return pair{subject: b.rest(node, fmt.Sprint("/wp/v2/posts/", b.posts[0], "?_fields=id"), expect(`"id"`, 1)), baseline: b.restRead(node)}
	}},
	{"wp_get_post", "REST read", 1.85, func(b *bench) pair {
		node := b.serve(rig.Config{Options: directive})
		return pair{subject: b.getPost(node, b.token(node), rig.Legacy, wordPressConnections), baseline: b.restRead(node), node: node}
	}},
	{"wp_list_posts", "REST list", 3.2, func(b *bench) pair {
		node := b.serve(rig.Config{Options: directive})
		return pair{
			subject:  b.call(node, "list_posts", rig.Args{"per_page": 10}, expect(title, 10)),
			baseline: b.rest(node, "/wp/v2/posts", expect(lastWords, 10)),
			node:     node,
		}
	}},
	{"wp_update_post", "REST update", 1, func(b *bench) pair {
		node := b.serve(rig.Config{Options: directive})
		return pair{subject: b.updatePost(node), baseline: b.restUpdate(node), node: node}
	}},
	{"wp_20_posts", "20 REST reads", 20, func(b *bench) pair {
		node := b.serve(rig.Config{Options: directive})
		subject := b.call(node, "get_post", rig.Args{"ids": b.posts}, expect(lastWords, len(b.posts)))
		return pair{subject: subject, baseline: b.restRead(node), node: node, worth: float64(len(b.posts))}
	}},
}

func (b *bench) call(node *rig.Node, tool string, arguments rig.Args, check func(int, []byte) error) workload {
	return repeat(node.Address(), wordPressConnections, newTemplate(b.t, node.Client().CallRequest(tool, arguments), b.token(node)), check)
}

func (b *bench) rest(node *rig.Node, route string, check func(int, []byte) error) workload {
	request := rig.NewRequest(b.t, http.MethodGet, b.site.URL+"/wp-json"+route, nil)
	return repeat(node.Address(), wordPressConnections, newTemplate(b.t, request, b.basic()), check)
}

func (b *bench) restRead(node *rig.Node) workload {
	return b.rest(node, fmt.Sprint("/wp/v2/posts/", b.posts[0]), expect(lastWords, 1))
}

// restUpdate, like updatePost, gives each connection a new draft in each round: a post's revisions slow its updates.
func (b *bench) restUpdate(node *rig.Node) workload {
	return workload{node.Address(), wordPressConnections, func() conversation {
		url := fmt.Sprint(b.site.URL, "/wp-json/wp/v2/posts/", b.addPost("draft"))
		request := rig.NewRequest(b.t, http.MethodPost, url, rig.Args{"content": postContent(serialMark)})
		return conversation{newTemplate(b.t, request, b.basic()).next, expect(lastWords, 2)} // raw and rendered
	}}
}

var versionInResult = regexp.MustCompile(`\\"version\\":\\"([^\\]+)\\"`)

// updatePost replaces the whole body, each time with the version that the last answer gave.
func (b *bench) updatePost(node *rig.Node) workload {
	token := b.token(node)
	agent := node.Client().Header("Authorization", token["Authorization"]...)
	changed := expect("change_id", 1)
	return workload{node.Address(), wordPressConnections, func() conversation {
		id := b.addPost("draft")
		version := []byte(agent.Call("get_post", rig.Args{"id": id}).Str("version"))
		request := newTemplate(b.t, agent.CallRequest("update_post", rig.Args{"id": id, "content": postContent(serialMark), "version": string(version)}), token)
		at := bytes.LastIndex(request.wire, version)
		inRequest := request.wire[at : at+len(version)]
		return conversation{request.next, func(status int, body []byte) error {
			next := versionInResult.FindSubmatch(body)
			if next == nil || len(next[1]) != len(inRequest) || bytes.Equal(next[1], inRequest) {
				return errors.New("it holds no new version")
			}
			copy(inRequest, next[1])
			return changed(status, body)
		}}
	}}
}

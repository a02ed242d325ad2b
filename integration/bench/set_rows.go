package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// setRow replaces a text in many posts with a change set and undoes it, against reading and writing each post by plain REST.
type setRow struct {
	name   string
	posts  int
	rounds int // at most; each adds four revisions to every post
	// The targets: the least ratio, and the most PHP requests of staging and applying, and of the undo. 0 is none.
	target   float64
	requests int
}

var setRows = []setRow{{"set_100", 100, 5, 5, 25}, {"set_1000", 1000, 1, 5, 0}}

const oldPhone, newPhone = "555 0100", "555 0199"

// effort is what one side of a round took.
type effort struct {
	seconds  float64
	requests int
}

func (r setRow) measure(b *bench) {
	defer b.endRow()
	// A site of its own keeps these posts out of the other rows, and logs its requests.
	site := rig.NewSite(b.t)
	ids := site.PHP(`wp_set_current_user($args[2]);
		return array_map(fn (int $n): int => wp_insert_post(wp_slash(['post_title' => "Post $n", 'post_content' => $args[1], 'post_status' => 'publish'])), range(1, $args[0]));`,
		r.posts, postContent("Call "+oldPhone+". "), site.Admin.ID).Ints("")
	timed := func(text string, act func()) (c effort) {
		c.requests = len(site.During(func() {
			began := time.Now()
			act()
			c.seconds = time.Since(began).Seconds()
		}))
		held := site.PHP(`return (int) $wpdb->get_var($wpdb->prepare("SELECT COUNT(*) FROM $wpdb->posts WHERE post_type = 'post' AND post_content LIKE %s", "%$args[0]%"));`, text)
		rig.Equal(b.t, "posts that hold "+text, held.Int(""), r.posts)
		return c
	}
	node := site.Serve(rig.Config{Options: strings.Replace(directive, "allow write", "allow write publish", 1)})
	b.undo = append(b.undo, node.Kill)
	agent, plain := node.As(site.Admin, "read", "write", "publish"), node.Basic(site.Admin)
	byREST := func(from, to string) effort {
		return timed(to, func() {
			for _, id := range ids {
				address := fmt.Sprint(site.URL, "/wp-json/wp/v2/posts/", id)
				content := plain.Get(address + "?context=edit").Expect(http.StatusOK).JSON().Str("content.raw")
				plain.Send(http.MethodPost, address, rig.Args{"content": strings.ReplaceAll(content, from, to)}).Expect(http.StatusOK)
			}
		})
	}
	var applied, undone, restDone, restUndone []effort
	for range min(*rounds, r.rounds) {
		var set string
		applied = append(applied, timed(newPhone, func() {
			set = agent.Call("stage_changes", rig.Args{"title": "New number", "replace": rig.Args{"old_text": oldPhone, "new_text": newPhone}}).Str("set_id")
			agent.Finish("apply_changes", rig.Args{"set_id": set})
		}))
		undone = append(undone, timed(oldPhone, func() { agent.Finish("undo_change", rig.Args{"change_id": set}) }))
		restDone, restUndone = append(restDone, byREST(oldPhone, newPhone)), append(restUndone, byREST(newPhone, oldPhone))
	}
	r.print(r.name, applied, restDone)
	r.print(r.name+"_undo", undone, restUndone)
	fmt.Printf("%-15s the gateway's memory peaked at %d MB\n", "", node.PeakBytes()>>20)
}

// print gives rates in posts a second. The first round has the most requests, since it learns the site's types.
func (r setRow) print(name string, subject, baseline []effort) {
	var seconds, baselineSeconds, ratios []float64
	var requests []int
	for i, c := range subject {
		seconds, baselineSeconds = append(seconds, c.seconds), append(baselineSeconds, baseline[i].seconds)
		ratios, requests = append(ratios, baseline[i].seconds/c.seconds), append(requests, c.requests)
	}
	posts, most := float64(r.posts), slices.Max(requests)
	printRow(row{name: name, baseline: "REST read and write of each", target: r.target}, posts/median(seconds), posts/median(baselineSeconds), ratios)
	fmt.Printf("%-15s %.2f s and %d–%d PHP requests, against %.2f s and %d  %s\n", "", median(seconds), slices.Min(requests), most,
		median(baselineSeconds), baseline[0].requests, verdict(float64(r.requests), most <= r.requests))
}

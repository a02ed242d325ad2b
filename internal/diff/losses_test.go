package diff

import (
	"strings"
	"testing"
)

func TestLossesPassOverSpellingAndComeLargestFirst(t *testing.T) {
	before := strings.Repeat(`<p class='a'>R & D<br/></p>`, 500) + `<a href="/" onclick="a()">x</a><hr><iframe src="https://maps.example/1"></iframe><p>End</p>`
	after := strings.Repeat(`<p class="a">R &amp; D<br /></p>`, 500) + `<a href="/">x</a><hr><p>End</p>`
	losses := Losses(before, after, 3)
	if len(losses) != 2 || !strings.HasPrefix(before[losses[0].Before:], "<iframe") || !strings.HasPrefix(after[losses[0].After:], "<p>End") ||
		!strings.HasPrefix(before[losses[1].Before:], " onclick") {
		t.Errorf("got %v", losses)
	}
	if got := Losses(before, "", 3); len(got) != 1 || got[0].After != 0 {
		t.Errorf("of an emptied text: %v", got)
	}
}

package console

import (
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
)

// period is a span of time that ends now.
type period struct {
	ID, Title, Half string
	hours, barHours int
}

var periods = []period{
	{ID: "day", Title: "24 hours", Half: "12 hours", hours: 24, barHours: 1},
	{ID: "week", Title: "7 days", Half: "3½ days", hours: 7 * 24, barHours: 6},
	{ID: "month", Title: "30 days", Half: "15 days", hours: 30 * 24, barHours: 24},
}

type chart struct {
	Period          period
	Bars            []bar
	Calls, Refusals int
	Top, Middle     int // of the scale
}

// bar has its refusals on top of its calls. Its measures are percentages of the chart, from the top left.
type bar struct {
	audit.Hour
	X, Width                  float64
	CallsY, CallsHeight       float64
	RefusalsY, RefusalsHeight float64
}

func drawChart(p period, hours []audit.Hour) chart {
	c, most := chart{Period: p}, 0
	for span := range slices.Chunk(hours, p.barHours) {
		b := bar{Hour: audit.Hour{Start: span[0].Start}}
		for _, hour := range span {
			b.Calls, b.Refusals = b.Calls+hour.Calls, b.Refusals+hour.Refusals
		}
		c.Bars, c.Calls, c.Refusals, most = append(c.Bars, b), c.Calls+b.Calls, c.Refusals+b.Refusals, max(most, b.Calls+b.Refusals)
	}
	c.Top = roundUp(most)
	c.Middle = c.Top / 2
	slot := 100 / float64(len(c.Bars))
	height := func(count int) float64 {
		if count == 0 {
			return 0
		}
		return max(100*float64(count)/float64(c.Top), 1) // One among thousands still shows.
	}
	for i := range c.Bars {
		b := &c.Bars[i]
		b.X, b.Width, b.CallsHeight, b.RefusalsHeight = (float64(i)+0.15)*slot, 0.7*slot, height(b.Calls), height(b.Refusals)
		b.CallsY = 100 - b.CallsHeight
		b.RefusalsY = b.CallsY - b.RefusalsHeight
	}
	return c
}

// roundUp gives the least even, round number that is not below n.
func roundUp(n int) int {
	for power := 1; ; power *= 10 {
		for _, digit := range []int{2, 4, 6, 8, 10} {
			if digit*power >= n {
				return digit * power
			}
		}
	}
}

package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
)

var rollbackPeriods = slices.Concat([]period{{ID: "hour", Title: "1 hour", hours: 1}}, periods)

type rollbackView struct {
	admin.RollbackReport
	ID, Name, Since string
	Period          period
	Periods         []period
	Groups          []problemGroup
}

type problemGroup struct {
	ID, Title string
	Total     int
	Shown     []gateway.Problem
}

var rollbackScreen = newScreen[rollbackView]("rollback.html", "/connections", page.Frame{Title: "Roll back"})

// rollback shows the plan, and with a form carries it out from the time at which the plan began.
func (v *visit) rollback(ctx context.Context) (err error) {
	const maxShown = 1000
	data := rollbackView{ID: v.id, Name: v.id, Periods: rollbackPeriods, Period: periods[0]}
	if at := slices.IndexFunc(rollbackPeriods, func(p period) bool { return p.ID == v.r.URL.Query().Get("period") }); at >= 0 {
		data.Period = rollbackPeriods[at]
	}
	request := admin.RollbackRequest{Connection: v.id, Since: time.Now().Add(-time.Duration(data.Period.hours) * time.Hour), DryRun: v.r.Method != http.MethodPost}
	if !request.DryRun {
		if request.Since, err = time.Parse(time.RFC3339Nano, v.r.PostForm.Get("since")); err != nil {
			return errForm
		}
	}
	if data.RollbackReport, err = admin.Rollback(ctx, v.Request, request); err != nil {
		return forPerson(err)
	}
	if connection, err := v.Connections.Get(ctx, v.id); err == nil && admin.Sees(v.Request, connection.UserID, connection.Created) {
		data.Name = connection.Name
	}
	undone := "Undone"
	if data.Since = request.Since.UTC().Format(time.RFC3339Nano); request.DryRun {
		undone = "To be undone"
	}
	for _, group := range []problemGroup{
		{ID: "irreversible", Title: "Cannot come back", Shown: data.Irreversible}, {ID: "kept", Title: "Left as it is", Shown: data.Kept}, {ID: "undone", Title: undone, Shown: data.Undone},
	} {
		if group.Total = len(group.Shown); group.Total > 0 {
			group.Shown = group.Shown[:min(group.Total, maxShown)]
			data.Groups = append(data.Groups, group)
		}
	}
	return rollbackScreen.show(ctx, v, data)
}

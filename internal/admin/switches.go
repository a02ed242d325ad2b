package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Pausing says how much to stop.
type Pausing struct {
	Writes bool `json:"writes"` // stop changes alone
}

// Pauses are a site's two pauses. The stronger one holds.
type Pauses struct {
	Site     string     `json:"site"`
	Operator site.Pause `json:"operator"`
	Owner    site.Pause `json:"owner"`
	Reach
}

// Pause stops the site's endpoint or its changes, and its jobs with them, on every node.
func Pause(ctx context.Context, req *gateway.Request, request Pausing) (Pauses, error) {
	if request.Writes {
		return setPause(ctx, req, "pause_writes", site.PauseWrites)
	}
	return setPause(ctx, req, "pause", site.PauseAll)
}

// Resume lifts the pause of whoever is asking: the operator's or the owner's, and never the other's.
func Resume(ctx context.Context, req *gateway.Request, _ struct{}) (Pauses, error) {
	return setPause(ctx, req, "resume", site.Running)
}

func setPause(ctx context.Context, req *gateway.Request, action string, pause site.Pause) (Pauses, error) {
	var fallback *site.Hold
	switch {
	case pause == site.Running:
	case IsOperator(req):
		fallback = &site.Hold{Operator: pause}
	default:
		fallback = &site.Hold{Owner: pause}
	}
	if IsOperator(req) {
		_, _ = req.ReadBans(ctx) // For the pause of all sites. If the store fails, so does the change.
	}
	return changeSwitches(ctx, req, action, "site", fallback, func(switches *site.Switches) {
		if IsOperator(req) {
			switches.Operator, switches.Exempt = pause, req.PauseOfAll() != site.Running
		} else {
			switches.Owner = pause
		}
	})
}

// SwitchTool is the owner's switch for one tool. Switching it on offers no more than the Caddyfile does.
func SwitchTool(ctx context.Context, req *gateway.Request, name string, on bool) (Reach, error) {
	action := "tool_on"
	var fallback *site.Hold
	if !on {
		if req.Catalogue(ctx).Find(name) == nil {
			return Reach{}, mistake("there is no tool %.100q", name)
		}
		action, fallback = "tool_off", &site.Hold{ToolsOff: []string{name}}
	}
	result, err := changeSwitches(ctx, req, action, "tool:"+name, fallback, func(switches *site.Switches) {
		switches.ToolsOff = slices.DeleteFunc(switches.ToolsOff, func(off string) bool { return off == name })
		if !on {
			switches.ToolsOff = append(switches.ToolsOff, name)
		}
	})
	return result.Reach, err
}

// changeSwitches changes the switches. A change that takes access away has a fallback, for when the store fails.
func changeSwitches(ctx context.Context, req *gateway.Request, action, target string, fallback *site.Hold, change func(*site.Switches)) (Pauses, error) {
	result, run := Pauses{Site: req.URL}, act
	if fallback != nil {
		run = restrict
	}
	err := run(ctx, req, action, target, func(ctx context.Context, record *audit.Record) error {
		if !Manages(req) {
			return mistake("only a user with manage_options can change this")
		}
		switches, err := req.Switch(ctx, change)
		result.Operator, result.Owner = switches.Operator, switches.Owner
		if err != nil && fallback != nil {
			result.Reach = hold(req, record, *fallback, err)
			result.Operator, result.Owner = req.LastPauses()
			return nil
		}
		return err
	})
	return result, err
}

// Unlocking narrows which lockouts are lifted. Empty means all of the site's.
type Unlocking struct {
	User string `json:"user"`
	IP   string `json:"ip"`
}

// Unlocked is what Unlock did.
type Unlocked struct {
	Lifted int `json:"lifted"`
}

// Unlock lifts lockouts, and forgets the failures that count toward them.
func Unlock(ctx context.Context, req *gateway.Request, request Unlocking) (result Unlocked, err error) {
	wantUser, wantAddress := tokens.FoldUser(request.User), ""
	if strings.TrimSpace(request.IP) != "" {
		ranges, err := policy.ParseRanges(strings.Trim(request.IP, "[] "))
		if err != nil || len(ranges) != 1 || ranges[0].Bits() < min(64, ranges[0].Addr().BitLen()) {
			return result, mistake("%q is not one address: write it like 203.0.113.7 or 2001:db8::1", request.IP)
		}
		wantAddress = policy.Address{IP: ranges[0].Addr()}.Bucket()
	}
	err = act(ctx, req, "unlock", "site", func(ctx context.Context, record *audit.Record) (err error) {
		result.Lifted, err = req.Limiter.Unlock(ctx, req.URL, func(name string) bool {
			user, address := tokens.Lockout(name)
			return (wantUser == "" || user == wantUser) && (wantAddress == "" || address == wantAddress)
		})
		record.Detail = fmt.Sprint(result.Lifted, " lifted")
		return err
	})
	return result, err
}

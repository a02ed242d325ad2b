package rule

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// checkLiterals finds the slips that types cannot: a value that a variable never holds, with which the rule would
// silently let every call pass, and a time zone that does not exist, with which it would refuse them all.
func checkLiterals(tree *ast.AST) (err error) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		call := e.AsCall()
		name, operands := call.FunctionName(), call.Args()
		switch _, testsText := textTests[name]; {
		case name == operators.Equals, name == operators.NotEquals, name == operators.In:
			err = cmp.Or(err, checkHolds(operands[0], operands[1]), checkHolds(operands[1], operands[0]))
		case testsText && call.Target().AsIdent() == "tool" && len(operands) == 1:
			err = cmp.Or(err, checkHolds(call.Target(), operands[0]))
		case strings.HasPrefix(name, "get") && len(operands) == 1:
			err = cmp.Or(err, checkZone(operands[0]))
		}
		for _, c := range comparisons(e) {
			err = cmp.Or(err, checkCalendar(c.subject, c.literal))
		}
	}))
	return err
}

var values = map[string][]string{"tiers": policy.All.Names(), "door": {"token", "oauth", "jwt", "app_password", "console"}}

// checkHolds looks at a text, or a list of texts, that is compared with a variable.
func checkHolds(variable, other ast.Expr) (err error) {
	for _, item := range slices.Concat([]ast.Expr{other}, other.AsList().Elements()) {
		if literal, ok := item.AsLiteral().(types.String); ok {
			err = cmp.Or(err, checkText(variable.AsIdent(), string(literal)))
		}
	}
	return err
}

var placeholder = regexp.MustCompile(`^\{[\w.]+\}$`)

func checkText(name, text string) error {
	switch {
	case values[name] != nil && !slices.Contains(values[name], text):
		return fmt.Errorf("%s never holds %q: write one of %s", name, text, strings.Join(values[name], ", "))
	case slices.Contains([]string{"user", "roles", "client", "ip"}, name) && placeholder.MatchString(text):
		return fmt.Errorf("%s would be compared with the very text %q, since a rule takes no placeholder: write the value, or {$NAME} for a variable", name, text)
	case name == "tool" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789_") != "":
		return fmt.Errorf("tool never holds %q: write a name as `caddy wpmcp tools` lists it, or use tool.startsWith with no *", text)
	case name == "roles":
		return checkRole(text)
	case name == "ip" && text != "":
		if ip, err := netip.ParseAddr(text); err != nil {
			return fmt.Errorf(`ip never holds %q: write one address, or cidr("203.0.113.0/24").containsIP(ip) for a range`, text)
		} else if spelled := ip.Unmap().String(); spelled != text {
			return fmt.Errorf("ip never holds %q: write it as %q", text, spelled)
		}
	}
	return nil
}

var coreRoles = []string{"administrator", "editor", "author", "contributor", "subscriber"}

// checkRole lets a plugin's role pass, unless it looks like a slip for one of WordPress's own.
func checkRole(text string) error {
	meant := policy.Nearest(text, coreRoles)
	if strings.EqualFold(text, "admin") {
		meant = coreRoles[0]
	}
	if meant == "" || meant == text {
		return nil
	}
	return fmt.Errorf("WordPress has no role %[1]q: write %[2]q or, if a plugin adds this one, roles.exists(r, r == %[1]q)", text, meant)
}

// calendar has the ranges of the parts of a time, some of which CEL counts from 0.
var calendar = map[string]struct {
	first, last types.Int
	hint        string
}{
	overloads.TimeGetDayOfWeek: {0, 6, "Sunday is 0"}, overloads.TimeGetMonth: {0, 11, "January is 0"},
	overloads.TimeGetDayOfMonth: {0, 30, "the first is 0"}, overloads.TimeGetHours: {0, 23, "midnight is 0"},
}

func checkCalendar(subject, literal ast.Expr) error {
	call := subject.AsCall()
	part, known := calendar[call.FunctionName()]
	if n, ok := literal.AsLiteral().(types.Int); ok && known && call.Target().AsIdent() == "now" && (n < part.first || n > part.last) {
		return fmt.Errorf("now.%s() is never %d: it gives %d to %d, and %s", call.FunctionName(), n, part.first, part.last, part.hint)
	}
	return nil
}

func checkZone(operand ast.Expr) error {
	if zone, ok := operand.AsLiteral().(types.String); ok && !strings.Contains(string(zone), ":") {
		if _, err := time.LoadLocation(string(zone)); err != nil {
			return fmt.Errorf("%w: write it like Europe/Berlin or +01:00", err)
		}
	}
	return nil
}

package rule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// checkLiterals finds the slips that types cannot: a text that a variable never holds, with which the rule would
// silently let every call pass, and a time zone that does not exist, with which it would refuse them all.
func checkLiterals(tree *ast.AST) (err error) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		call := e.AsCall()
		switch name, operands := call.FunctionName(), call.Args(); {
		case name == operators.Equals, name == operators.NotEquals, name == operators.In:
			err = cmp.Or(err, checkHolds(operands[0], operands[1]), checkHolds(operands[1], operands[0]))
		case strings.HasPrefix(name, "get") && len(operands) == 1:
			err = cmp.Or(err, checkZone(operands[0]))
		}
	}))
	return err
}

var values = map[string][]string{"tiers": policy.All.Names(), "door": {"token", "oauth", "jwt", "app_password", "console"}}

// checkHolds looks at a text, or a list of texts, that is compared with a variable.
func checkHolds(variable, other ast.Expr) error {
	name := variable.AsIdent()
	for _, item := range slices.Concat([]ast.Expr{other}, other.AsList().Elements()) {
		literal, ok := item.AsLiteral().(types.String)
		switch text := string(literal); {
		case !ok:
		case values[name] != nil && !slices.Contains(values[name], text):
			return fmt.Errorf("%s never holds %q: write one of %s", name, text, strings.Join(values[name], ", "))
		case name == "tool" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789_") != "":
			return fmt.Errorf("tool never holds %q: write a name as `caddy wpmcp tools` lists it, or use tool.startsWith", text)
		}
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

package rule

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Mention is a tool, an argument or an argument's value that an expression names. Only a site's catalogue can tell
// whether there is such a thing.
type Mention struct {
	Tools    policy.Patterns // for an argument, those to which the expression has narrowed the call; none: all
	Argument string          // a path with dots; empty for a tool
	Value    jsontext.Value  // that the argument is compared with, or nil
}

// Mentions lists those of an expression. One that Compile refuses may have none.
func Mentions(expression string) []Mention {
	if _, parsed, err := parse(expression); err == nil {
		return mentionsIn(ast.NavigateAST(parsed.NativeRep()), nil)
	}
	return nil
}

// ReadsClaims reports whether an expression needs an identity provider.
func ReadsClaims(expression string) bool {
	_, parsed, err := parse(expression)
	return err == nil && len(ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), func(e ast.NavigableExpr) bool { return e.AsIdent() == "claims" })) > 0
}

func mentionsIn(e ast.NavigableExpr, scope policy.Patterns) (all []Mention) {
	if path := argumentPath(e); path != "" {
		return []Mention{{Tools: scope, Argument: path}}
	}
	name := e.AsCall().FunctionName()
	if name == operators.LogicalAnd {
		if narrowed := toolsAllowed(e); narrowed != nil {
			scope = narrowed
		}
	}
	for _, pattern := range toolsNamed(e) {
		all = append(all, Mention{Tools: policy.Patterns{pattern}})
	}
	for _, child := range e.Children() {
		all = append(all, mentionsIn(child, scope)...)
	}
	for _, c := range comparisons(e) {
		if path, value := argumentPath(c.subject), asJSON(c.literal); path != "" && value != nil {
			all = append(all, Mention{Tools: scope, Argument: path, Value: value})
		}
	}
	return all
}

// argumentPath gives a.b for args.a.b, args["a"].b, has(args.a.b) and "b" in args.a. A list holds values, not members,
// so the last form counts only for args itself.
func argumentPath(e ast.Expr) string {
	var object ast.Expr
	var key string
	switch operands := e.AsCall().Args(); {
	case e.Kind() == ast.SelectKind:
		object, key = e.AsSelect().Operand(), e.AsSelect().FieldName()
	case e.AsCall().FunctionName() == operators.Index:
		object, key = operands[0], textOf(operands[1])
	case e.AsCall().FunctionName() == operators.In && operands[1].AsIdent() == "args":
		return textOf(operands[0])
	}
	switch {
	case key == "":
		return ""
	case object.AsIdent() == "args":
		return key
	case argumentPath(object) != "":
		return argumentPath(object) + "." + key
	}
	return ""
}

func textOf(e ast.Expr) string {
	text, _ := e.AsLiteral().(types.String)
	return string(text)
}

// comparison is what ==, != or `in` compares with a literal, and that literal.
type comparison struct{ subject, literal ast.Expr }

// comparisons lists those that e makes. A list stands for its items.
func comparisons(e ast.Expr) (all []comparison) {
	switch operands := e.AsCall().Args(); e.AsCall().FunctionName() {
	case operators.Equals, operators.NotEquals:
		all = []comparison{{operands[0], operands[1]}, {operands[1], operands[0]}}
	case operators.In:
		for _, item := range operands[1].AsList().Elements() {
			all = append(all, comparison{operands[0], item})
		}
	}
	return slices.DeleteFunc(all, func(c comparison) bool { return c.literal.Kind() != ast.LiteralKind || isPresenceTest(c.subject) })
}

func isPresenceTest(e ast.Expr) bool {
	return e.AsSelect().IsTestOnly() || e.AsCall().FunctionName() == operators.In
}

// asJSON is nil for null and "", with which rules ask whether an argument is given.
func asJSON(literal ast.Expr) jsontext.Value {
	switch value := literal.AsLiteral().(type) {
	case types.String:
		if quoted, err := jsontext.AppendQuote(nil, value); err == nil && value != "" {
			return quoted
		}
	case types.Int:
		return strconv.AppendInt(nil, int64(value), 10)
	case types.Bool:
		return strconv.AppendBool(nil, bool(value))
	}
	return nil
}

// textTests gives the pattern of a test of a text, around its operand.
var textTests = map[string][2]string{overloads.StartsWith: {"", "*"}, overloads.EndsWith: {"*", ""}, overloads.Contains: {"*", "*"}}

// toolsNamed gives the patterns of a test of the tool's name.
func toolsNamed(e ast.Expr) (patterns policy.Patterns) {
	call := e.AsCall()
	if around, ok := textTests[call.FunctionName()]; ok && call.Target().AsIdent() == "tool" && len(call.Args()) == 1 && textOf(call.Args()[0]) != "" {
		return policy.Patterns{around[0] + textOf(call.Args()[0]) + around[1]}
	}
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = slices.Concat([]ast.Expr{call.Target()}, operands)
	}
	if call.FunctionName() == overloads.Matches && len(operands) == 2 && operands[0].AsIdent() == "tool" {
		return policy.Patterns{patternFor(textOf(operands[1]))}
	}
	for _, c := range comparisons(e) {
		if c.subject.AsIdent() == "tool" && textOf(c.literal) != "" {
			patterns = append(patterns, textOf(c.literal))
		}
	}
	return patterns
}

// patternFor covers all that a regular expression matches: its plain text stays, and the rest becomes *.
func patternFor(expression string) string {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return "*"
	}
	parts := []*syntax.Regexp{tree}
	if tree.Op == syntax.OpConcat {
		parts = tree.Sub
	}
	pieces := []string{"*"}
	for _, part := range parts {
		switch part.Op {
		case syntax.OpBeginText:
			pieces = nil
		case syntax.OpEndText:
			return cmp.Or(strings.Join(slices.Compact(pieces), ""), "*")
		case syntax.OpLiteral:
			pieces = append(pieces, strings.ToLower(string(part.Rune)))
		default:
			pieces = append(pieces, "*")
		}
	}
	return strings.Join(slices.Compact(append(pieces, "*")), "")
}

// toolsAllowed gives patterns that cover each tool of which e can be true, or nil if that may be any.
func toolsAllowed(e ast.Expr) policy.Patterns {
	switch operands := e.AsCall().Args(); e.AsCall().FunctionName() {
	case operators.NotEquals:
		return nil
	case operators.LogicalAnd:
		return slices.Concat(toolsAllowed(operands[0]), toolsAllowed(operands[1]))
	case operators.LogicalOr:
		if left, right := toolsAllowed(operands[0]), toolsAllowed(operands[1]); left != nil && right != nil {
			return slices.Concat(left, right)
		}
		return nil
	}
	return toolsNamed(e)
}

// Package rule compiles and runs the CEL expressions of the deny option.
package rule

import (
	"cmp"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("tool", cel.StringType),
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("claims", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("tiers", cel.ListType(cel.StringType)),
		cel.Variable("user", cel.StringType),
		cel.Variable("roles", cel.ListType(cel.StringType)),
		cel.Variable("door", cel.StringType),
		cel.Variable("client", cel.StringType),
		cel.Variable("ip", cel.StringType),
		cel.Variable("now", cel.TimestampType),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(10_000),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		pieceFunction,
		ext.Strings(),
		ext.Network(),
	)
})

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	expression string
	program    cel.Program
}

// Compile checks an expression's syntax and types.
func Compile(expression string) (*Program, error) {
	program, err := compile(expression)
	if err != nil {
		return nil, fmt.Errorf("rule %q: %w", expression, err)
	}
	return &Program{expression, program}, nil
}

func parse(expression string) (*cel.Env, *cel.Ast, error) {
	env, err := environment()
	if err != nil {
		return nil, nil, err
	}
	parsed, issues := env.Parse(expression)
	return env, parsed, issues.Err()
}

func compile(expression string) (cel.Program, error) {
	env, parsed, err := parse(expression)
	if err != nil {
		return nil, err
	}
	tree := parsed.NativeRep()
	r := &rewriter{make: ast.NewExprFactory(), lastID: ast.MaxID(tree)}
	if err := cmp.Or(checkLiterals(tree), r.meter(tree)); err != nil {
		return nil, err
	}
	variables := []cel.EnvOption{cel.Variable(turn, cel.BoolType)}
	for _, name := range r.tolerateAbsence(tree) {
		variables = append(variables, cel.Variable(name, cel.DynType))
	}
	if env, err = env.Extend(variables...); err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, fmt.Errorf("%w\na rule can read tool, args, tiers, user, roles, door, client, claims, ip and now", issues.Err())
	}
	if kind := checked.OutputType().Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("its type is %s, but a rule must be true or false", checked.OutputType())
	}
	return env.Program(checked, cel.EvalOptions(cel.OptOptimize))
}

// String returns the expression.
func (p *Program) String() string { return p.expression }

// Matches reports whether the expression is true of a call. A caller that gets
// an error must treat the call as denied.
func (p *Program) Matches(in *Input) (bool, error) {
	in.budget = baseBudget + freeReads*in.cost("args")
	value, _, err := p.program.Eval(in)
	if in.budget < 0 {
		return false, errCost
	}
	if err != nil {
		return false, err
	}
	matches, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("the result is of type %s, not true or false", value.Type().TypeName())
	}
	return bool(matches), nil
}

package rule

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// separator joins the steps of an argument's path into a variable's name.
const separator = "→"

// tolerateAbsence rewrites an expression so that it leaves alone the tools that
// lack its arguments. In plain CEL a missing key is an error, and so is null > 5,
// and an error refuses the call. Here args.a.b becomes one variable that is null
// when absent, and a test of a null argument is false. It returns those variables.
func (r *rewriter) tolerateAbsence(tree *ast.AST) []string {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(r.rewrite))
	r.condition(tree.Expr())
	slices.Sort(r.variables)
	return slices.Compact(r.variables)
}

type rewriter struct {
	make      ast.ExprFactory
	lastID    int64
	variables []string
}

func (r *rewriter) id() int64 {
	r.lastID++
	return r.lastID
}

func (r *rewriter) rewrite(e ast.Expr) {
	switch e.Kind() {
	case ast.SelectKind:
		selection := e.AsSelect()
		if r.member(e, selection.Operand(), selection.FieldName()) && selection.IsTestOnly() {
			e.SetKindCase(r.given(e.AsIdent()))
		}
	case ast.CallKind:
		r.call(e, e.AsCall())
	case ast.ComprehensionKind:
		// exists and exists_one start from false and 0; all, map and filter do not.
		loop := e.AsComprehension()
		if start := loop.AccuInit().AsLiteral(); start == types.False || start == types.IntZero {
			r.falseIfAbsent(e, loop.IterRange())
		}
	default:
	}
}

func (r *rewriter) call(e ast.Expr, call ast.CallExpr) {
	operands := call.Args()
	switch call.FunctionName() {
	case operators.Index:
		if key, ok := operands[1].AsLiteral().(types.String); ok && !strings.Contains(string(key), separator) {
			r.member(e, operands[0], string(key))
		}
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		r.falseIfAbsent(e, operands...)
	case operators.In:
		r.falseIfAbsent(e, append(computed(operands[:1]), operands[1])...)
	case operators.Equals:
		r.falseIfAbsent(e, computed(operands)...)
	case overloads.Contains, overloads.StartsWith, overloads.EndsWith, overloads.Matches:
		r.falseIfAbsent(e, append([]ast.Expr{call.Target()}, operands...)...)
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot:
		for _, operand := range operands {
			r.condition(operand)
		}
	case operators.Conditional:
		r.condition(operands[0])
	}
}

// member turns e into a variable, if it reads key from args or claims, or from a part of them.
func (r *rewriter) member(e, object ast.Expr, key string) bool {
	if !isObject(object.AsIdent()) && !isArgument(object) {
		return false
	}
	name := object.AsIdent() + separator + key
	r.variables = append(r.variables, name)
	e.SetKindCase(r.make.NewIdent(r.id(), name))
	return true
}

func isArgument(e ast.Expr) bool { return strings.Contains(e.AsIdent(), separator) }

// computed leaves out bare arguments, which can be compared with null as they are.
func computed(operands []ast.Expr) []ast.Expr {
	return slices.DeleteFunc(slices.Clone(operands), isArgument)
}

func (r *rewriter) condition(e ast.Expr) {
	if isArgument(e) {
		r.falseIfAbsent(e, e)
	}
}

func (r *rewriter) falseIfAbsent(e ast.Expr, operands ...ast.Expr) {
	for _, operand := range operands {
		if name := subject(operand); name != "" {
			r.precede(e, r.given(name))
		}
	}
}

func (r *rewriter) given(name string) ast.Expr {
	return r.make.NewCall(r.id(), operators.NotEquals, r.make.NewIdent(r.id(), name), r.make.NewLiteral(r.id(), types.NullValue))
}

// subject returns the argument that e is about, as in size(args.a) and args.a.trim().
func subject(e ast.Expr) string {
	if isArgument(e) {
		return e.AsIdent()
	}
	if e.Kind() != ast.CallKind {
		return ""
	}
	switch call := e.AsCall(); {
	case call.IsMemberFunction():
		return subject(call.Target())
	case call.FunctionName() == operators.Index, len(call.Args()) == 1 && call.FunctionName() != overloads.TypeConvertType:
		return subject(call.Args()[0])
	}
	return ""
}

package rule

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A rule is charged one for each turn of a loop, and one for each bytesPerCost
// of an argument, each time it reads it. CEL's own meter is not used, since its
// time grows with the square of a list's length: 2 s for 30,000 items.
const (
	baseBudget   = 200_000
	bytesPerCost = 64
	freeReads    = 16 // of all the arguments, however large
)

// turn is a variable that each loop reads once a turn. It is false when the budget is spent.
const turn = "@turn"

// piece is a function around what a rule searches for. A search may compare all of it at each byte of
// the text, so it fails past maxPiece bytes.
const (
	piece    = "@piece"
	maxPiece = 1024
)

var pieceFunction = cel.Function(piece, cel.Overload("piece", []*cel.Type{cel.StringType}, cel.StringType,
	cel.UnaryBinding(func(value ref.Val) ref.Val {
		if text, _ := value.(types.String); len(text) > maxPiece {
			return types.NewErr("%v: it searches for a text of over %d bytes", errCost, maxPiece)
		}
		return value
	})))

var searches = []string{overloads.Contains, "indexOf", "lastIndexOf", "split"}

var errCost = errors.New("it passed its cost limit")

// meter makes every loop read [turn], and bounds or refuses the calls whose time is the
// product of two sizes that a caller could choose.
func (r *rewriter) meter(tree *ast.AST) (err error) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			r.precede(e.AsComprehension().LoopCondition(), r.make.NewIdent(r.id(), turn))
		}
		call := e.AsCall()
		if slices.Contains(searches, call.FunctionName()) && len(call.Args()) > 0 && call.Args()[0].Kind() != ast.LiteralKind {
			call.Args()[0].SetKindCase(r.make.NewCall(r.id(), piece, r.copy(call.Args()[0])))
		}
		if name := call.FunctionName(); name == overloads.Matches || name == "replace" {
			for i, operand := range call.Args() {
				if operand.Kind() != ast.LiteralKind && (i > 0 || call.IsMemberFunction()) {
					err = fmt.Errorf("%s takes its pattern only as a quoted text", name)
				}
			}
		}
	}))
	return err
}

// precede turns e into first && e.
func (r *rewriter) precede(e, first ast.Expr) {
	e.SetKindCase(r.make.NewCall(r.id(), operators.LogicalAnd, first, r.copy(e)))
}

func (r *rewriter) copy(e ast.Expr) ast.Expr {
	copied := r.make.NewUnspecifiedExpr(r.id())
	copied.SetKindCase(e)
	return copied
}

func (in *Input) cost(name string) int {
	if name == turn {
		return 1
	}
	if isObject(name) {
		return in.size / bytesPerCost
	}
	object, path, _ := strings.Cut(name, separator)
	argument, _, _ := strings.Cut(path, separator)
	return len(in.object(object)[argument]) / bytesPerCost
}

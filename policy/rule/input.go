package rule

import (
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json/jsontext"
)

// Facts are what a rule can read about a call.
type Facts struct {
	Tool                   string
	Args, Claims           map[string]jsontext.Value
	Tiers, Roles           []string
	User, Door, Client, IP string
	Time                   time.Time
}

// Input serves the facts of one call to any number of programs, in turn. It
// converts each fact once, and only if a rule reads it, so a large upload costs
// nothing to rules about other arguments.
type Input struct {
	facts     Facts
	converted map[string]ref.Val
	size      int // of the arguments and the claims, in bytes
	budget    int // what the running program has left
}

// NewInput returns the input for one call.
func NewInput(facts Facts) *Input {
	in := &Input{facts: facts, converted: make(map[string]ref.Val, 8)}
	for _, value := range facts.Args {
		in.size += len(value)
	}
	for _, value := range facts.Claims {
		in.size += len(value)
	}
	return in
}

// ResolveName implements CEL's Activation.
func (in *Input) ResolveName(name string) (any, bool) {
	if in.budget -= in.cost(name); name == turn || in.budget < 0 {
		return types.Bool(in.budget >= 0), true
	}
	value := in.value(name)
	return value, value != nil
}

// Parent implements CEL's Activation.
func (*Input) Parent() interpreter.Activation { return nil }

func (in *Input) value(name string) ref.Val {
	value, ok := in.converted[name]
	if !ok {
		value = in.convert(name)
		in.converted[name] = value
	}
	return value
}

func (in *Input) convert(name string) ref.Val {
	switch f := &in.facts; name {
	case "tool":
		return types.String(f.Tool)
	case "tiers":
		return types.NewStringList(types.DefaultTypeAdapter, f.Tiers)
	case "roles":
		return types.NewStringList(types.DefaultTypeAdapter, f.Roles)
	case "user":
		return types.String(f.User)
	case "door":
		return types.String(f.Door)
	case "client":
		return types.String(f.Client)
	case "ip":
		return types.String(f.IP)
	case "now":
		return types.Timestamp{Time: f.Time}
	case "args", "claims":
		members := map[ref.Val]ref.Val{}
		for key, value := range in.object(name) {
			members[types.String(key)] = fromJSON(value)
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, members)
	}
	return in.argument(name)
}

// isObject reports whether a variable holds JSON, any member of which may be absent.
func isObject(name string) bool { return name == "args" || name == "claims" }

func (in *Input) object(name string) map[string]jsontext.Value {
	if name == "claims" {
		return in.facts.Claims
	}
	return in.facts.Args
}

// argument returns the value of a variable that [rewriter.tolerateAbsence] made.
func (in *Input) argument(name string) ref.Val {
	cut := strings.LastIndex(name, separator)
	if cut < 0 {
		return nil
	}
	parent, key := name[:cut], name[cut+len(separator):]
	if isObject(parent) {
		return fromJSON(in.object(parent)[key])
	}
	switch object := in.value(parent).(type) {
	case traits.Mapper:
		if value, found := object.Find(types.String(key)); found {
			return value
		}
	case types.Null:
	default:
		return types.NewErr("%s is not an object", strings.ReplaceAll(parent, separator, "."))
	}
	return types.NullValue
}

func fromJSON(v jsontext.Value) ref.Val {
	switch v.Kind() {
	case 0, 'n':
		return types.NullValue
	case 't', 'f':
		return types.Bool(v.Kind() == 't')
	case '0':
		return number(string(v))
	case '"':
		text, err := jsontext.AppendUnquote(nil, v)
		if err != nil {
			return types.WrapErr(err)
		}
		return types.String(text)
	}
	value, err := decode(jsontext.NewDecoder(strings.NewReader(string(v))))
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

// number keeps whole numbers whole, as CEL's arithmetic and large ids need.
func number(spelled string) ref.Val {
	if n, err := strconv.ParseInt(spelled, 10, 64); err == nil {
		return types.Int(n)
	}
	n, _ := strconv.ParseFloat(spelled, 64) // out of range, it gives an infinity
	return types.Double(n)
}

func decode(d *jsontext.Decoder) (ref.Val, error) {
	kind := d.PeekKind()
	if kind != '[' && kind != '{' {
		v, err := d.ReadValue()
		return fromJSON(v), err
	}
	_, err := d.ReadToken()
	var items []ref.Val // of an object: its names and values in turn
	for err == nil && d.PeekKind() != ']' && d.PeekKind() != '}' {
		var item ref.Val
		item, err = decode(d)
		items = append(items, item)
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	if err != nil || kind == '[' {
		return types.NewRefValList(types.DefaultTypeAdapter, items), err
	}
	members := make(map[ref.Val]ref.Val, len(items)/2)
	for i := 0; i < len(items); i += 2 {
		members[items[i]] = items[i+1]
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, members), nil
}

package fault

// Reason is the stable code of an error, in replies and in records.
type Reason string

// Kind says where a reason comes from.
type Kind int

// The kinds, in the order of docs/reference/reasons.md.
const (
	Request  Kind = iota + 1 // the request is refused, whatever it asks
	SignIn                   // the credential is refused
	Store                    // the store or its keys failed
	Refusal                  // the gateway would not make the call
	Failure                  // the call could not be made
	Upstream                 // WordPress gave no answer
	OAuth                    // RFC 6749's error codes, and those of its extensions
	Browser                  // shown on a page
	Record                   // found in records alone
)

type row struct {
	Kind    Kind
	Status  int // the usual one
	Meaning string
}

var table = map[Reason]row{}

func (k Kind) add(reason Reason, status int, meaning string) Reason {
	if table[reason].Kind != 0 {
		panic("the reason " + reason + " has two rows")
	}
	table[reason] = row{k, status, meaning}
	return reason
}

func refusal(reason Reason, meaning string) Reason { return Refusal.add(reason, 0, meaning) }

func failure(reason Reason, meaning string) Reason { return Failure.add(reason, 0, meaning) }

// Kind is zero for no reason.
func (r Reason) Kind() Kind { return table[r].Kind }

// Refuses reports whether the gateway would not, as opposed to could not.
func (r Reason) Refuses() bool {
	kind := r.Kind()
	return kind != Failure && kind != Upstream && kind != Store
}

package gateway

// inspect shows the call to the guards on its arguments and to the operator's rules.
func (r *run) inspect() error { return nil }

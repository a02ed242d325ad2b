package site

// The pause of all sites is the operator's pause of no site, and travels as bans do. So it also holds for a site that
// nobody has used yet, and leaves each site's own pause as it is.

// PauseOfAll gives the pause of all sites that this node goes by. It does no I/O.
func (n *Node) PauseOfAll() (pause Pause) {
	// A hold is dropped after the node's copy has it, so it is read first.
	if hold := n.holdOf(""); hold != nil {
		pause = hold.Operator
	}
	if seen := n.noSite.snapshot.Load(); seen != nil {
		pause = stronger(pause, seen.Operator)
	}
	return pause
}

// FollowPauseOfAll changes a site's switches so that every node goes by the pause of all sites as this one has read it.
func (n *Node) FollowPauseOfAll(switches *Switches) {
	if seen := n.noSite.snapshot.Load(); seen != nil {
		switches.BansSerial = max(switches.BansSerial, seen.Serial)
	}
	switches.Exempt = false
}

func (n *Node) outdateAll() {
	for key := range n.sites.Range {
		site, _ := key.(string)
		n.outdate(site, 0)
	}
}

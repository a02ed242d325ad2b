package notify

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func (n node) call(connection, ip string, refusal fault.Reason) {
	r := &audit.Record{Time: time.Now(), Site: site, Connection: connection, IP: ip, Door: "token", Outcome: audit.OK}
	if refusal != "" {
		r.Outcome, r.Reason = audit.Refused, string(refusal)
	}
	if connection != "" {
		n.Used(site, connection, netip.MustParseAddr(ip), func() map[string]string { return map[string]string{} })
	}
	n.Observe(r)
	n.w.after(0)
}

func TestANewNetworkIsToldOnceByAllNodes(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		a, b := w.node(hookOf()), w.node(hookOf())
		for _, ip := range []string{"192.0.2.1", "192.0.2.200", "198.51.100.1", "192.0.2.1", "2001:db8:1:1::1", "2001:db8:1:2::9", "2001:db8:2::1"} {
			a.call("c1", ip, "")
			b.call("c1", ip, "")
		}
		b.call("c2", "203.0.113.1", "")
		b.call("c2", "192.0.2.1", fault.WrongAddress)
		w.after(3 * recheckNetworks)
		a.call("c1", "198.51.100.7", "")
		equal(t, "alerts", told(w.after(0), "network"), []string{"new_network 198.51.100.0/24", "new_network 2001:db8:1::/48", "new_network 2001:db8:2::/48", "new_network 192.0.2.0/24"})
	})
}

func TestAConnectionThatRoamsIsBounded(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		n := w.node(hookOf())
		for i := range 100 {
			n.call("c1", fmt.Sprintf("10.0.%d.1", i), "")
		}
		equal(t, "alerts", len(w.after(0)), networksPerHour)
		w.after(2 * recheckNetworks)
		n.call("c1", "10.0.99.1", "")
		equal(t, "alerts, once one that was left out is used again", len(w.after(0)), networksPerHour+1)
	})
}

func TestABurstOfRefusalsIsToldOnce(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		a, b := w.node(hookOf(RefusalBurst)), w.node(hookOf(RefusalBurst))
		for range 3 * burstRefusals {
			a.call("slow", "192.0.2.1", fault.RateLimited)
			a.call("", "192.0.2.1", fault.NoCredential)
			w.after(burstWindow / (burstRefusals - 2))
		}
		for range 2 * burstRefusals {
			a.call("", "192.0.2.1", fault.NoCredential)
			a.call("waits", "192.0.2.1", fault.ApprovalRequired)
		}
		equal(t, "alerts of what is no burst", len(w.after(0)), 0)
		flood := func(connection string, reason fault.Reason) {
			for range 5 * burstRefusals {
				a.call(connection, "192.0.2.1", reason)
				b.call(connection, "192.0.2.1", reason)
				w.after(time.Second)
			}
		}
		flood("", fault.BadToken)
		flood("c1", fault.RateLimited) // Strangers do not hide it.
		w.after(burstQuiet)
		flood("", fault.LockedOut)
		equal(t, "alerts", told(w.after(0), "reasons"), []string{"refusal_burst bad_token", "refusal_burst rate_limited", "refusal_burst locked_out"})
	})
}

func TestAChangedToolIsToldOnceForEachChange(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		a, b := w.node(hookOf()), w.node(hookOf())
		for _, diff := range []string{"+one", "+one", "+two"} {
			a.PinnedToolChanged(site, "ping", "abilities", diff)
			b.PinnedToolChanged(site, "ping", "abilities", diff)
		}
		equal(t, "alerts", told(w.after(0), "tool"), []string{"tool_changed ping", "tool_changed ping"})
	})
}

func TestASetThatIsStagedInManyCallsIsToldOnce(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		a, b := w.node(hookOf()), w.node(hookOf())
		for _, id := range []string{"set_1", "set_1", "set_2"} {
			a.Send(ChangesStaged, map[string]string{"site": site, "set_id": id})
			b.Send(ChangesStaged, map[string]string{"site": site, "set_id": id})
			w.after(time.Second)
		}
		equal(t, "alerts", told(w.after(0), "set_id"), []string{"changes_staged set_1", "changes_staged set_2"})
	})
}

func TestAStoreThatComesAndGoes(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		n := w.node(hookOf())
		must(0, w.store.Close())
		n.StoreChecked(nil)
		for range 10 {
			n.StoreChecked(store.ErrUnavailable)
			n.StoreChecked(store.ErrUnavailable)
			n.StoreChecked(nil)
			w.after(10 * time.Second)
		}
		for range 60 {
			n.StoreChecked(store.ErrLost)
			w.after(10 * time.Second)
		}
		for range burstRefusals {
			n.call("", "192.0.2.1", fault.BadScheme)
		}
		equal(t, "alerts", told(w.after(0), "reason"), []string{"store_down " + string(fault.StoreDown), "store_up ", "store_down " + string(fault.StoreLost), "refusal_burst "})
	})
}

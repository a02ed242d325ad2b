package caddymcp

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func init() {
	httpcaddyfile.RegisterGlobalOption(moduleName, func(d *caddyfile.Dispenser, earlier any) (any, error) {
		app := new(App)
		if err := app.UnmarshalCaddyfile(d); err != nil {
			return nil, err
		}
		if earlier != nil {
			return nil, d.Errf("the global option %s is given twice; join the two blocks", moduleName)
		}
		return httpcaddyfile.App{Name: moduleName, Value: caddyconfig.JSON(app, nil)}, nil
	})
}

// UnmarshalCaddyfile reads the global option.
//
//	wordpress_mcp {
//		store file <path>
//		store redis [<url>] {
//			username <name>
//			password <password>
//			prefix <text>
//			sentinel <master> <host:port>…
//			sentinel_username <name>
//			sentinel_password <password>
//			cluster <host:port>…
//			ca_file <file>
//			cert_file <file>
//			key_file <file>
//		}
//		secret <current> [<old>…]
//		audit_retention <duration>
//		audit_max_records <count>
//		memory <size>
//		site_storage <size>
//		notify <url> { … }
//	}
func (a *App) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if d.NextArg() {
		return d.Errf("%s takes no %q; its options go in a block", moduleName, d.Val())
	}
	var retention, maxRecords, budget, storage Setting
	secret := list("<current> [<old>…]", &a.Secrets)
	secret.repeats = false
	err := options{
		"store":             {syntax: "file <path> | redis <url>", least: 1, most: 2, read: a.readStore},
		"secret":            secret,
		"audit_retention":   one("<duration>", &retention),
		"audit_max_records": one("<count>", &maxRecords),
		"memory":            one("<size>", &budget),
		"site_storage":      one("<size>", &storage),
		"notify":            {syntax: "<url>", least: 1, most: 1, repeats: true, read: a.readNotify},
	}.readBlock(d, func() error {
		v := &values{expand: literal}
		a.AuditRetention = caddy.Duration(v.duration("audit_retention", retention, 0))
		a.AuditMaxRecords = v.count("audit_max_records", maxRecords, 0)
		a.Memory = v.size("memory", budget, 0)
		a.SiteStorage = v.size("site_storage", storage, 0)
		// Whoever means months would lose the records.
		if count, inMinutes := strings.CutSuffix(strings.ToLower(string(retention)), "m"); inMinutes && strings.Trim(count, "0123456789") == "" {
			return fmt.Errorf("audit_retention: %q is minutes and not months; write it in days, such as 180d, or in hours or seconds", retention)
		}
		for _, secret := range a.Secrets {
			// check has better words for one that was meant as a placeholder.
			if v.err == nil && !globalPlaceholder.MatchString(secret) && !namesASecret(secret) {
				v.err = checkSecret(secret)
			}
		}
		return cmp.Or(v.err, a.checkMemory())
	})
	return cmp.Or(err, atLine(a.check(), d.Token()))
}

func (a *App) readStore(d *caddyfile.Dispenser, words []string) error {
	switch kind := strings.ToLower(words[0]); {
	case kind == "file" && len(words) == 2:
		a.File = words[1]
		return nil
	case kind != "redis":
		return d.Err("write `store file <path>` or `store redis <url>`")
	}
	r := &Redis{URL: strings.Join(words[1:], "")}
	a.Redis = r
	if r.URL != "" && !globalPlaceholder.MatchString(r.URL) {
		checked, err := store.NewRedis(store.RedisOptions{URL: r.URL})
		if err != nil {
			return d.Errf("store redis: %v", err)
		}
		_ = checked.Close() // It has opened nothing.
	}
	return options{
		"username": one("<name>", &r.Username),
		"password": one("<password>", &r.Password),
		"prefix":   one("<text>", &r.Prefix),
		"sentinel": {syntax: "<master name> <host:port>…", least: 2, most: many, read: func(_ *caddyfile.Dispenser, words []string) error {
			r.Master = words[0]
			appendWords(&r.Sentinels, words[1:])
			return nil
		}},
		"sentinel_username": one("<name>", &r.SentinelUsername),
		"sentinel_password": one("<password>", &r.SentinelPassword),
		"cluster":           list("<host:port>…", &r.Cluster),
		"ca_file":           one("<file>", &r.CAFile),
		"cert_file":         one("<file>", &r.CertFile),
		"key_file":          one("<file>", &r.KeyFile),
	}.readBlock(d, nil)
}

var _ caddyfile.Unmarshaler = (*App)(nil)

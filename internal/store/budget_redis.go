package store

import "context"

// usageSource keeps a site's sums, in the keys that usageKeys names:
//
//	:usage:values  a hash: for each value its bytes and owner, and under "" the site's sum
//	:usage:owners  a sorted set of owners by their sums
//	:usage:due     a sorted set of the values by expiry; all three keys expire with the last
//
// Redis tells nobody when a value expires, so later writes take it off the sums. release starts with a command that
// needs memory, because a full Redis refuses a script only at its first write.
const usageSource = `
local function expireWithLast(set, keys)
	local last = redis.call('ZRANGE', set, -1, -1, 'WITHSCORES')[2]
	for _, key in ipairs(keys) do
		if last == 'inf' then
			redis.call('PERSIST', key)
		elseif last then
			redis.call('PEXPIREAT', key, tonumber(last))
		end
	end
end
local function usage(values, owners, due)
	local u = {}
	local function held(name)
		local bytes, owner = string.match(redis.call('HGET', values, name) or '0 ', '^(%d+) (.*)$')
		return tonumber(bytes), owner
	end
	local function add(owner, bytes)
		if redis.call('HINCRBY', values, '', bytes) <= 0 then redis.call('HDEL', values, '') end
		if tonumber(redis.call('ZINCRBY', owners, bytes, owner)) <= 0 then redis.call('ZREM', owners, owner) end
	end
	local function release(name)
		local bytes, owner = held(name)
		if bytes > 0 then add(owner, -bytes) end
		redis.call('HDEL', values, name)
		redis.call('ZREM', due, name)
		return owner
	end
	function u.total() return tonumber(redis.call('HGET', values, '') or 0) end
	function u.releaseDue(most)
		local names = redis.call('ZRANGEBYSCORE', due, 0, now() - 1, 'LIMIT', 0, most)
		for _, name in ipairs(names) do release(name) end
		return #names
	end
	function u.admits(name, owner, bytes, limit)
		repeat
			local was, first = held(name)
			local growth, own = bytes - was, tonumber(redis.call('ZSCORE', owners, first ~= '' and first or owner) or 0)
			if first == '' and owner ~= '' then own = own + was end
			if growth <= 0 or own + growth <= limit - u.total() - growth then return true end
		until u.releaseDue(100) == 0
		return false
	end
	function u.apply(name, owner, bytes, expiry)
		local first = release(name)
		if bytes > 0 then
			if first ~= '' then owner = first end
			redis.call('HSET', values, name, bytes .. ' ' .. owner)
			redis.call('ZADD', due, expiry, name)
			add(owner, bytes)
		end
		u.releaseDue(10)
		expireWithLast(due, {values, owners, due})
	end
	return u
end
`

func (r *Redis) usageKeys(site string) []string {
	return []string{r.SiteKey(site, "usage", "values"), r.SiteKey(site, "usage", "owners"), r.SiteKey(site, "usage", "due")}
}

// usageScript still reads the sums on a Redis that is too full to correct them.
var usageScript = NewScript(usageSource + `
local u = usage(KEYS[1], KEYS[2], KEYS[3])
local ok, released = pcall(u.releaseDue, 500)
local largest = redis.call('ZRANGE', KEYS[2], -1, -1, 'WITHSCORES')
return {ok and released or 0, u.total(), tonumber(largest[2] or 0), largest[1] or ''}`)

// Usage implements Store.
func (r *Redis) Usage(ctx context.Context, site string) (usage Usage, err error) {
	for {
		reply, err := r.Run(ctx, usageScript, r.usageKeys(site))
		if err != nil {
			return Usage{}, err
		}
		if parts, _ := reply.Slice(); parts[0] == int64(0) {
			usage.Total, _ = parts[1].(int64)
			usage.Largest, _ = parts[2].(int64)
			usage.Owner, _ = parts[3].(string)
			return usage, nil
		}
	}
}

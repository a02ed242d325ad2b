-- KEYS: the site's lockouts by their end, its failing counters by worth, then each counter's window
-- of failures and its held places by the time they lapse.
-- ARGV: the action, the holder of a place, its lease, the bound on failing counters, the prefix of
-- their windows' keys, then the counters.
-- Returns the wait (-1: all places are held), then the numbers of the lockouts that began.
local lockouts, failing = KEYS[1], KEYS[2]
local action, holder, lease, maxFailing, prefix = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local all, wait = counters(6), 0

for i, c in ipairs(all) do
	c.key, c.places = KEYS[1 + 2 * i], KEYS[2 + 2 * i]
	c.left = (tonumber(redis.call('ZSCORE', lockouts, c.id)) or 0) - time
	wait = math.max(wait, c.left)
end

local function keep(key, span)
	if redis.call('PTTL', key) < span then redis.call('PEXPIRE', key, span) end
end

local function forget(c)
	redis.call('DEL', c.key)
	redis.call('ZREM', failing, c.id)
end

-- fail counts a failure, and reports whether it began a lockout.
local function fail(c)
	load(c, c.key)
	if c.used + 1 >= c.count then
		redis.call('ZADD', lockouts, time + c.window, c.id)
		keep(lockouts, c.window)
		local ended = math.min(redis.call('ZCOUNT', lockouts, 0, time), 100)
		if ended > 0 then redis.call('ZREMRANGEBYRANK', lockouts, 0, ended - 1) end
		forget(c)
		return true
	end
	add(c)
	-- Room is made first, so that a newcomer is not the one to go.
	if c.used == 1 and redis.call('ZCARD', failing) >= maxFailing then
		local least = redis.call('ZPOPMIN', failing)[1]
		if least ~= c.id then redis.call('DEL', prefix .. least) end
	end
	redis.call('ZADD', failing, time + c.window * c.used / c.count, c.id)
	keep(failing, c.window + 1)
	return false
end

local function full(c)
	redis.call('ZREMRANGEBYSCORE', c.places, 0, time)
	local held = redis.call('ZCARD', c.places)
	load(c, c.key)
	return held > 0 and held + c.used >= c.count
end

if action == 'locked' or wait > 0 and (action == 'fail' or action == 'hold') then return { wait } end

if action == 'hold' then
	for _, c in ipairs(all) do
		if full(c) then return { -1 } end
	end
end

local reply = { 0 }
for i, c in ipairs(all) do
	if action == 'hold' or action == 'renew' and redis.call('ZSCORE', c.places, holder) then
		redis.call('ZADD', c.places, time + lease, holder)
		redis.call('PEXPIRE', c.places, lease)
	elseif action == 'release' or action == 'fail held' then
		redis.call('ZREM', c.places, holder)
	end
	if (action == 'fail' or action == 'fail held') and c.left <= 0 and fail(c) then reply[#reply + 1] = i end
end
return reply

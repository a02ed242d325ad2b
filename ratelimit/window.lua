-- A window is a list of entries, oldest first. Each holds a time in milliseconds and the running
-- count of events before and after it, so the two ends give the total.
local time = now()

local function entry(key, index)
	local packed = redis.call('LINDEX', key, index)
	if packed then return struct.unpack('ddd', packed) end
end

-- Counters follow the script's other arguments, four arguments each.
local function counters(first)
	local all = {}
	for i = first, #ARGV, 4 do
		all[#all + 1] = { id = ARGV[i], count = tonumber(ARGV[i + 1]), window = tonumber(ARGV[i + 2]), grain = tonumber(ARGV[i + 3]) }
	end
	return all
end

-- load drops old entries, and sets c.used. Times are rounded down, so an entry stays through its last millisecond.
local function load(c, key)
	c.key, c.used, c.after = key, 0, 0
	local at, before = entry(key, 0)
	while at and at + c.window < time do
		redis.call('LPOP', key)
		at, before = entry(key, 0)
	end
	if at then
		c.at, c.before, c.after = entry(key, -1)
		c.used = c.after - before
	end
end

local function add(c)
	c.used = c.used + 1
	if c.at and math.floor(c.at / c.grain) >= math.floor(time / c.grain) then
		redis.call('LSET', c.key, -1, struct.pack('ddd', math.max(time, c.at), c.before, c.after + 1))
	else
		redis.call('RPUSH', c.key, struct.pack('ddd', time, c.after, c.after + 1))
	end
	if c.at ~= time then redis.call('PEXPIRE', c.key, c.window + 1) end
end

-- KEYS: the precondition, then each quota's window. ARGV: the precondition's value ('*': any), then the quotas.
-- Returns 0 when admitted, -1 when stale, or the wait and the number of the quota that causes it.
if ARGV[1] ~= '*' then
	local held = redis.call('GET', KEYS[1])
	if (held and '=' .. held or '') ~= ARGV[1] then return -1 end
end

local quotas, wait, cause = counters(2), 0, 0
for i, c in ipairs(quotas) do
	load(c, KEYS[1 + i])
	-- More than one entry has to go only after the limit was lowered.
	local index = 0
	while c.used >= c.count do
		local at, _, after = entry(c.key, index)
		c.used, index = c.after - after, index + 1
		local left = math.max(at + c.window - time, 1)
		if left > wait then wait, cause = left, i end
	end
end
if wait > 0 then return { wait, cause } end

for _, c in ipairs(quotas) do add(c) end
return 0

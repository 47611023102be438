-- Replies with the type, the deadline (0 for none) and the content of KEYS[1].
local key = KEYS[1]

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function deadline()
  if redis.call('PTTL', key) < 0 then
    return 0
  end
  local at = redis.pcall('PEXPIRETIME', key)
  if type(at) == 'number' then
    return at
  end
  -- Redis 6.2 has no PEXPIRETIME. The sum is exact if the clock did not tick meanwhile.
  while true do
    local before, left = now(), redis.call('PTTL', key)
    if now() == before then
      return before + left
    end
  end
end

local kind, content = redis.call('TYPE', key).ok, {}
if kind == 'string' then
  content = { redis.call('GET', key) }
elseif kind == 'hash' then
  content = redis.call('HGETALL', key)
elseif kind == 'list' then
  content = redis.call('LRANGE', key, 0, -1)
elseif kind == 'set' then
  content = redis.call('SMEMBERS', key)
elseif kind == 'zset' then
  content = redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')
end
return { kind, deadline(), content }

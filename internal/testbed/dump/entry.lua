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
elseif kind == 'stream' then
  -- The last id comes first. An entry that is not just the field 'json' shows all its fields, so that it equals no other.
  local info = redis.call('XINFO', 'STREAM', key)
  for i = 1, #info, 2 do
    if info[i] == 'last-generated-id' then content[1] = info[i + 1] == '0-0' and '' or info[i + 1] end
  end
  for _, entry in ipairs(redis.call('XRANGE', key, '-', '+')) do
    local fields = entry[2]
    content[#content + 1] = { entry[1], #fields == 2 and fields[1] == 'json' and fields[2] or 'fields: ' .. table.concat(fields, ' ') }
  end
end
return { kind, deadline(), content }

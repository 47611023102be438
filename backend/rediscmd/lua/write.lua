local stamps -- the set of the deadlines that the plan has given to keys

local function stamp(key, time, ...)
  stamps = stamps or {}
  stamps[time] = true
  call('PEXPIREAT', key, decimal(time), ...)
end

-- PEXPIREAT deletes its key in the millisecond of the deadline, while keys that were given the same deadline earlier
-- live through that millisecond. If the clock has run into one, outwait keeps the server until they are all gone, so
-- that nobody sees only some of them. A clock that stands still during a script never gets here.
local function outwait()
  local now = clock()
  if now ~= began and stamps[now] then
    repeat until clock() ~= now
  end
end

-- The reply is 'failed', a guard's index and what it saw, or else 'done' and a value, maybe null, for each write.
return execute(function()
  local first = 2
  while plan[at + 3] == 1 do
    local last = first + plan[at + 2] - 1
    local holds, saw = check(plan[at], KEYS[plan[at + 1]], first, last)
    if not holds then return {'failed', (at - 1) / 5, saw} end
    at, first = at + 5, last + 1
  end

  -- Redis cannot roll back, so all that can fail comes before the first write.
  local start, commands, adds, inherited, now = at, 0, false, false, nil
  while plan[at] do
    local name, want = plan[at], plan[at + 4]
    if name == 'inherit' or name == 'inheritifnone' then
      inherited = deadline(KEYS[plan[at + 1]])
      plan[at + 4] = inherited
      if inherited and not began then clock() end
    else
      if want then
        local found = call('TYPE', KEYS[plan[at + 1]]).ok
        if found ~= want and found ~= 'none' then error('WRONGTYPE') end
      elseif name == 'expirein' or name == 'PEXPIREAT' then
        now = now or clock()
      end
      local creates = plan[at + 3] == 2
      commands, adds = commands + (inherited and creates and 2 or 1), adds or creates
    end
    at = at + 5
  end
  if commands > 1 then admit(start, adds) end

  local reply, n, replaces = {'done'}, 1, false
  at, inherited = start, false
  while plan[at] do
    local name, key, last, value = plan[at], KEYS[plan[at + 1]], first + plan[at + 2] - 1, false
    if name == 'inherit' or name == 'inheritifnone' then
      inherited, replaces = plan[at + 4], name == 'inherit'
    else
      if name == 'SET' then
        call(name, key, ARGV[first], 'KEEPTTL')
      elseif name == 'INCRBY' then
        value = call(name, key, ARGV[first])
        written = true
        if value >= 2 ^ 53 or value <= -2 ^ 53 then value = call('GET', key) end
      elseif name == 'ZINCRBY' then
        value = call(name, key, ARGV[first], ARGV[last])
      elseif name == 'hprepend' then
        local text = ARGV[first + 1] .. (call('HGET', key, ARGV[first]) or '')
        call('HSET', key, ARGV[first], string.sub(text, 1, math.min(#text, tonumber(ARGV[last]))))
      elseif name == 'hmax' then
        local held = call('HGET', key, ARGV[first])
        if not held or not isInt64(held) or less(held, ARGV[last]) then call('HSET', key, ARGV[first], ARGV[last]) end
      elseif name == 'expirein' then
        stamp(key, now + tonumber(ARGV[first]))
      elseif name == 'PEXPIREAT' then
        stamp(key, tonumber(ARGV[first]))
      elseif name == 'UNLINK' or name == 'PERSIST' then
        call(name, key)
      else
        value = 0
        for i = first, last, 1000 do
          local count = call(name, key, unpack(ARGV, i, last < i + 999 and last or i + 999))
          value, written = name == 'RPUSH' and count or value + count, true
        end
      end
      written = true
      if inherited and plan[at + 3] == 2 then
        if modern and not replaces then
          stamp(key, inherited, 'NX')
        elseif replaces or call('PTTL', key) == -1 then
          stamp(key, inherited)
        end
      end
    end
    n, at, first = n + 1, at + 5, last + 1
    reply[n] = value
  end
  if stamps then outwait() end
  return reply
end)

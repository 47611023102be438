local stamps -- the set of the deadlines that the plan has given to keys

-- stamp gives a key a deadline. Further arguments go to PEXPIREAT.
local function stamp(key, time, ...)
  stamps = stamps or {}
  stamps[time] = true
  call('PEXPIREAT', key, decimal(time), ...)
end

-- outwait keeps the server busy while its clock is in the millisecond of a deadline that the plan gave. In that
-- millisecond PEXPIREAT deletes its key, while keys that were given the same deadline earlier still live, so another
-- client could see only some of them. A clock that stands still during a script needs no wait.
local function outwait()
  local now = clock()
  if now ~= began and stamps[now] then
    repeat until clock() ~= now
  end
end

-- runRoutine applies a write that is no single command, and returns its reply, or nothing for an empty one.
-- Its arguments are ARGV[first] to ARGV[last]. If the plan has an op of the effect 'expire', now is the plan's time.
local function runRoutine(name, key, first, last, now)
  if name == 'hprepend' then
    local text = ARGV[first + 1] .. (call('HGET', key, ARGV[first]) or '')
    call('HSET', key, ARGV[first], string.sub(text, 1, math.min(#text, tonumber(ARGV[last]))))
  elseif name == 'hmax' then
    local held = call('HGET', key, ARGV[first])
    if not held or not isInt64(held) or less(held, ARGV[last]) then call('HSET', key, ARGV[first], ARGV[last]) end
  elseif name == 'expirein' then
    stamp(key, now + tonumber(ARGV[first]))
  elseif name == 'expireat' then
    stamp(key, tonumber(ARGV[first]))
  else
    error('unknown routine ' .. name)
  end
end

-- runCommand applies a write that is one Redis command, and returns its reply in the form that its row states.
local function runCommand(name, key, first, last, form)
  if form == 'sum' or form == 'last' then
    local value = 0
    for i = first, last, 1000 do
      local count = call(name, key, unpack(ARGV, i, last < i + 999 and last or i + 999))
      written = true
      value = form == 'sum' and value + count or count
    end
    return value
  end
  local value = call(name, key, unpack(ARGV, first, last))
  written = true
  if form == 'int64' and (value >= 2 ^ 53 or value <= -2 ^ 53) then return call('GET', key) end
  return form ~= 'none' and value
end

-- The reply is 'failed', a guard's index and what it saw, or else 'done' and a value, maybe null, for each write.
return execute(function()
  local first = 2
  while plan[at + 3] == 'guard' do
    local last = first + plan[at + 2] - 1
    local holds, saw = check(plan[at], KEYS[plan[at + 1]], first, last)
    if not holds then return {'failed', (at - 1) / 6, saw} end
    at, first = at + 6, last + 1
  end

  -- Redis cannot roll back, so all that can fail comes before the first write.
  local start, commands, adds, inherited, now = at, 0, false, false, nil
  while plan[at] do
    local key, effect, keyType = KEYS[plan[at + 1]], plan[at + 3], plan[at + 5]
    if keyType ~= '' then
      local found = call('TYPE', key).ok
      if found ~= keyType and found ~= 'none' then error('WRONGTYPE') end
    end
    if effect == 'inherit' then
      inherited = deadline(key)
      if inherited and not began then clock() end
    elseif effect == 'create' then
      commands, adds = commands + (inherited and 2 or 1), true
    else
      commands = commands + 1
      if effect == 'expire' then now = now or clock() end
    end
    at = at + 6
  end
  if commands > 1 then admit(start, adds) end

  local reply, n, replaces = {'done'}, 1, false
  at, inherited = start, false
  while plan[at] do
    local name, key, last = plan[at], KEYS[plan[at + 1]], first + plan[at + 2] - 1
    local effect, form, value = plan[at + 3], plan[at + 4], false
    if effect == 'inherit' then
      inherited, replaces = deadline(key), name == 'inherit'
    elseif form == 'routine' then
      value = runRoutine(name, key, first, last, now) or false
      written = true
    else
      value = runCommand(name, key, first, last, form)
    end
    if inherited and effect == 'create' then
      if modern and not replaces then
        stamp(key, inherited, 'NX')
      elseif replaces or call('PTTL', key) == -1 then
        stamp(key, inherited)
      end
    end
    n, at, first = n + 1, at + 6, last + 1
    reply[n] = value
  end
  if stamps then outwait() end
  return reply
end)

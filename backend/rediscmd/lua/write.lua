local stamps -- the set of the deadlines that the plan has given to keys

-- stamp gives a key a deadline. Further arguments go to PEXPIREAT.
local function stamp(key, time, ...)
  stamps = stamps or {}
  stamps[time] = true
  call('PEXPIREAT', key, decimal(time), ...)
end

-- The reply is 'failed', a guard's index and what it saw, or else 'done' and a value, maybe null, for each write.
return execute(function()
  local first = 2
  while plan[at + 3] == 'guard' do
    local last = first + plan[at + 2] - 1
    local holds, saw = check(plan[at], KEYS[plan[at + 1]], first, last)
    if not holds then return {'failed', index, saw} end
    at, index, first = at + 4, index + 1, last + 1
  end

  -- Redis cannot roll back, so all that can fail comes before the first write.
  local start, guards = at, index
  local commands, adds, inherited, now, manifest = 0, false, false, nil, nil
  while plan[at] do
    local key, effect, keyType = KEYS[plan[at + 1]], plan[at + 4], plan[at + 5]
    if keyType then
      local found = call('TYPE', key).ok
      if found ~= keyType and found ~= 'none' then error('WRONGTYPE') end
    end
    if effect == 'inherit' then
      inherited = deadline(key)
      if inherited and not began then clock() end
    elseif effect == 'create' then
      commands, adds = commands + ((inherited or plan[at + 3] == 'int64' or plan[at] == 'xcap') and 2 or 1), true
    elseif effect ~= 'publish' then
      commands = commands + 1
      if effect == 'expire' then now = now or clock() end
      if plan[at] == 'enlist' then manifest = manifests() end
    end
    at, index = at + 6, index + 1
  end
  if manifest then manifest.prepare(start) end
  if commands > 1 or manifest then admit(start, adds) end

  local reply, replaces, messages = {'done'}, false, nil
  at, index, inherited = start, guards, false
  while plan[at] do
    local name, key, last = plan[at], KEYS[plan[at + 1]], first + plan[at + 2] - 1
    local form, effect, value, added = plan[at + 3], plan[at + 4], false, 0
    if effect == 'inherit' then
      inherited, replaces = deadline(key), name == 'inherit'
    elseif effect == 'publish' then
      messages = messages or {}
      messages[#messages + 1] = {key, ARGV[first]}
    elseif form == 'sum' or form == 'last' then
      value = 0
      for i = first, last, 1000 do
        local count = call(name, key, unpack(ARGV, i, last < i + 999 and last or i + 999))
        value, written = form == 'sum' and value + count or count, true
      end
    elseif name == 'enlist' then
      manifest.enlist(key, first, last)
    elseif form ~= 'routine' then
      value, written = call(name, key, unpack(ARGV, first, last)), true
      if form == 'none' then
        value = false
      elseif form == 'int64' and (value >= 2 ^ 53 or value <= -2 ^ 53) then
        value = call('GET', key)
      end
    else
      -- A routine's arguments are ARGV[first] to ARGV[last]. Its reply is empty unless it sets value.
      if name == 'hprepend' then
        local text = ARGV[first + 1] .. (call('HGET', key, ARGV[first]) or '')
        added = call('HSET', key, ARGV[first], string.sub(text, 1, math.min(#text, tonumber(ARGV[last]))))
      elseif name == 'hmax' then
        local held = call('HGET', key, ARGV[first])
        if not held or not isInt64(held) or less(held, ARGV[last]) then added = call('HSET', key, ARGV[first], ARGV[last]) end
      elseif name == 'hfollow' then
        local leader, tag = call('HGET', key, ARGV[first + 1]), ARGV[first + 2]
        if leader and call('HGET', key, ARGV[first]) == leader .. tag then call('HSET', key, ARGV[first], ARGV[last] .. tag) end
      elseif name == 'hsetfrom' then
        local source = string.sub(key, 1, #key - #ARGV[first]) .. ARGV[first + 1]
        local text = call('TYPE', source).ok == 'string' and call('GET', source) or ''
        added = call('HSET', key, ARGV[first + 2], ARGV[last] .. text)
      elseif name == 'xadd' then
        for i = first, last do value, written = call('XADD', key, '*', 'json', ARGV[i]), true end
      elseif name == 'xput' then
        for i = first, last, 2 do
          local answer = redis.pcall('XADD', key, ARGV[i], 'json', ARGV[i + 1])
          local problem = type(answer) == 'table' and answer.err
          if problem and not string.find(problem, 'equal or smaller', 1, true) then error(problem, 0) end
          written = true
        end
      elseif name == 'xtrim' and modern then
        value = call('XTRIM', key, 'MINID', ARGV[first])
      elseif name == 'xtrim' then
        -- On Redis 6.2, MINID can remove entries beyond the id if their ids are over 24 days apart. So they are counted here.
        value = 0
        repeat
          local page = call('XRANGE', key, '-', ARGV[first], 'COUNT', '100')
          local count = #page
          if count > 0 and page[count][1] == ARGV[first] then count = count - 1 end
          value, written = value + call('XTRIM', key, 'MAXLEN', decimal(call('XLEN', key) - count)), true
        until count < 100
      elseif name == 'xcap' then
        local stream = string.sub(key, 1, #key - #ARGV[first]) .. ARGV[first + 1]
        local dropped = call('TYPE', stream).ok == 'stream' and capStream(stream, ARGV[last])
        if dropped then added = call('HSET', key, ARGV[first + 2], dropped) end
      elseif name == 'expirein' then
        stamp(key, now + tonumber(ARGV[first]))
      elseif name == 'expireat' then
        stamp(key, tonumber(ARGV[first]))
      elseif name == 'expirealong' then
        if inherited then stamp(key, inherited) else call('PERSIST', key) end
      else
        error('unknown routine ' .. name)
      end
      written = true
    end
    -- An XCap that drops nothing leaves a missing hash missing.
    if manifest and (name ~= 'xcap' or added > 0) then manifest.note(key, effect, form == 'sum' and value or added) end
    if inherited and effect == 'create' then
      if modern and not replaces then
        stamp(key, inherited, 'NX')
      elseif replaces or call('PTTL', key) == -1 then
        stamp(key, inherited)
      end
    end
    at, index, first = at + 6, index + 1, last + 1
    reply[1 + index - guards] = value
  end

  -- Messages go last, since the first write can still refuse the plan, and a Publish may come before it.
  for i = 1, messages and #messages or 0 do redis.pcall('PUBLISH', unpack(messages[i])) end

  -- In the millisecond of a deadline, PEXPIREAT deletes its key, while keys that were given the same deadline earlier
  -- still live. If the clock has run into such a millisecond, keep the server busy until it is over, so that no client
  -- sees only some of the keys. A clock that stands still during a script needs no wait.
  if stamps then
    local finished = clock()
    if finished ~= began and stamps[finished] then
      repeat until clock() ~= finished
    end
  end
  return reply
end)

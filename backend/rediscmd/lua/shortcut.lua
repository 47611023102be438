-- A short way through the everyday plans: a few simple guards, and a few writes that are one command each. Running such
-- a plan costs less than setting up the rest of this script would. The last entry of ARGV is its program, or is empty.
--
-- The program has five bytes for each op, which shortcut.go explains: its step, its key, the type that the key must be
-- checked for, and two digits for the number of its arguments.
--
-- Only success and a failed HEquals are handled here. Whatever else happens before the first write, be it an error or a
-- return with no reply, is left to the general case.
local shortcutWrote = false

local function shortcut(program, call, allowed, KEYS, ARGV)
  local byte = string.byte
  local reply, n = {'done', false, nil, nil, nil, nil}, 1 -- the nils make room, which is dear to add later
  local first, start, startArg = 2, nil, nil -- where the writes start, in program and in ARGV
  local timed, expiry, inherited, now -- the key that was last asked for its deadline, and the answer
  local writes, stream = false, nil -- stream is the key of the last XAdd

  -- Redis cannot roll back, so all that can fail comes first. The first write needs no check, since it comes next.
  for at = 1, #program, 5 do
    local step, key, keyType, high, low = byte(program, at, at + 4)
    local last = first + high * 64 + low - (48 * 64 + 49)
    key = KEYS[key - 48]
    if step >= STEP_EXPIREIN then
      if not start then start, startArg = at, first end
      if keyType ~= 48 then
        local found = call('TYPE', key).ok
        if found ~= (--[[GENERATED TYPES]]) and found ~= 'none' then return end
      end
      if step == STEP_EXPIREIN then
        now = now or call('TIME')
      elseif step == STEP_XADD then
        stream = key
        if writes and not allowed('XADD', key, '*', '1', '1') then return end
      elseif step == STEP_XCAP then
        if not (allowed('XLEN', stream) and allowed('XRANGE', stream, '-', '+') and allowed('XTRIM', stream, '1', '1')
          and allowed('HSET', key, '1', '1')) then return end
      elseif writes and last < first then
        if not allowed('UNLINK', key) then return end
      elseif writes then
        -- Each command that has arguments takes these two, and the ACL does not look at them.
        if not allowed(--[[GENERATED COMMANDS]], key, '1', '1') then return end
      end
      if (step == STEP_EXPIREIN or inherited and step >= STEP_CREATES) and not allowed('PEXPIREAT', key, '1') then return end
      if step == STEP_INCRBY and not allowed('GET', key) then return end
      writes = true
    elseif step == STEP_HASTYPE and ARGV[first] == 'none' then
      -- TYPE would tell the same, but its answer costs a table.
      if call('PEXPIRETIME', key) ~= -2 then return end
    elseif step == STEP_HASTYPE then
      if call('TYPE', key).ok ~= ARGV[first] then return end
    elseif step == STEP_OUTLIVES or step == STEP_INHERITIFNONE then
      if key ~= timed then timed, expiry = key, call('PEXPIRETIME', key) end
      if expiry >= 0 then
        -- The last seconds before a deadline need the care of the general case.
        now = now or call('TIME')
        if expiry <= (now[1] + 2) * 1000 then return end
        if step == STEP_INHERITIFNONE then inherited = string.format('%.0f', expiry) end
      end
      if step == STEP_INHERITIFNONE then n = 2 end
    elseif step == STEP_HEQUALS then
      local text = call('HGET', key, ARGV[first])
      if text ~= ARGV[last] then return {'failed', (at - 1) / 5, text} end
    elseif step == STEP_HABSENT or step == STEP_HFOLLOW then
      if not start and step == STEP_HFOLLOW then start, startArg = at, first end
      if call('HGET', key, ARGV[first]) then return end
    elseif step == STEP_INTACT then
      local state, prefix = call('HMGET', key, 'rev', 'manifest'), string.sub(key, 1, #key - #ARGV[first])
      if not state[1] or state[1] ~= state[2] then return end
      for i = first + 1, last do
        if call('TYPE', prefix .. ARGV[i]).ok == 'none' and call('HGET', key, 'k:' .. ARGV[i]) then return end
      end
    elseif step == STEP_LISTED then
      if not call('HGET', key, 'k:' .. ARGV[first]) then return end
    elseif step == STEP_ENLIST then
      -- A key that is listed exists, since an Intact has named it, and no op before this one removes it.
      for i = first + 1, last do
        if not call('HGET', key, 'k:' .. ARGV[i]) then return end
      end
      if not allowed('HSET', key, '1', '1') then return end
    elseif step ~= STEP_PUBLISH then -- STEP_CONTAINS or STEP_HCONTAINS
      local text, found
      if step == STEP_CONTAINS then text = call('GET', key) else text, first = call('HGET', key, ARGV[first]), first + 1 end
      if not text then return end
      for i = first, last do found = found or string.find(text, ARGV[i], 1, true) end
      if not found then return end
    end
    first = last + 1
  end

  first = startArg
  for at = start or #program + 1, #program, 5 do
    local step, key, _, high, low = byte(program, at, at + 4)
    local last, value = first + high * 64 + low - (48 * 64 + 49), false
    key = KEYS[key - 48]
    if step > STEP_EXPIREIN then
      if step < STEP_XADD then
        value = call(--[[GENERATED COMMANDS]], key, unpack(ARGV, first, last))
        shortcutWrote = true
      elseif step == STEP_XADD then
        stream = key
        for i = first, last do value, shortcutWrote = call('XADD', key, '*', 'json', ARGV[i]), true end
      else
        local dropped = capStream(stream, ARGV[last])
        if dropped then call('HSET', key, ARGV[first + 2], dropped) end
      end
      if step == STEP_SET or step == STEP_UNLINK then
        value = false
      elseif step == STEP_INCRBY and (value >= 2 ^ 53 or value <= -2 ^ 53) then
        value = call('GET', key)
      end
      if inherited and step >= STEP_CREATES then call('PEXPIREAT', key, inherited, 'NX') end
    elseif step == STEP_EXPIREIN then
      call('PEXPIREAT', key, string.format('%.0f', now[1] * 1000 + math.floor(now[2] / 1000) + ARGV[first]))
    elseif step == STEP_ENLIST then
      local state = call('HMGET', key, 'rev', 'manifest')
      if state[1] ~= state[2] then call('HSET', key, 'manifest', state[1]) end
    elseif step == STEP_PUBLISH then
      redis.pcall('PUBLISH', key, ARGV[first])
    end
    n, first = n + 1, last + 1
    reply[n] = value
  end
  return reply
end

-- Redis 6.2 cannot ask its ACL, so it always takes the general case.
if ARGV[#ARGV] ~= '' and redis.acl_check_cmd then
  local ok, reply = pcall(shortcut, ARGV[#ARGV], redis.call, redis.acl_check_cmd, KEYS, ARGV)
  if ok and reply then return reply end
  if shortcutWrote then
    local problem = type(reply) == 'table' and reply.err or tostring(reply)
    return {err = 'PARTIAL the plan was applied in part: ' .. string.gsub(problem, '%c', ' ')}
  end
end


-- A short way through the everyday plans: a few simple guards, and a few writes that are one command each. Running such
-- a plan costs less than setting up the rest of this script would. The last entry of ARGV is its program, or is empty.
--
-- The program has five bytes for each op, which shortcut.go explains: its step, its key, the type that the key must be
-- checked for, and two digits for the number of its arguments.
--
-- Only success is handled here. Whatever else happens leaves the data as it was, and is left to the general case.
local function shortcut(program, try, allowed, KEYS, ARGV)
  local byte, type = string.byte, type
  local first, start, startArg = 2, nil, nil -- where the writes start, in program and in ARGV
  local timed, expiry, inherited, now -- the key that was last asked for its deadline, and the answer
  local writes = false

  -- Redis cannot roll back, so all that can fail comes first. The first write needs no check, since it comes next.
  for at = 1, #program, 5 do
    local step, key, keyType, high, low = byte(program, at, at + 4)
    local last = first + (high - 48) * 64 + low - 49
    key = KEYS[key - 48]
    if not start and step >= STEP_INHERITIFNONE then start, startArg = at, first end
    if step == STEP_HASTYPE then
      if try('TYPE', key).ok ~= ARGV[first] then return end
    elseif step == STEP_HEQUALS then
      if try('HGET', key, ARGV[first]) ~= ARGV[last] then return end
    elseif step == STEP_HABSENT or step == STEP_HFOLLOW then
      if try('HGET', key, ARGV[first]) then return end
    elseif step == STEP_CONTAINS or step == STEP_HCONTAINS then
      local text, found
      if step == STEP_CONTAINS then text = try('GET', key) else text, first = try('HGET', key, ARGV[first]), first + 1 end
      if type(text) ~= 'string' then return end
      for i = first, last do found = found or string.find(text, ARGV[i], 1, true) end
      if not found then return end
    elseif step == STEP_OUTLIVES or step == STEP_INHERITIFNONE then
      if key ~= timed then timed, expiry = key, try('PEXPIRETIME', key) end
      if type(expiry) ~= 'number' then return end
      if expiry >= 0 then
        -- The last seconds before a deadline need the care of the general case.
        now = now or try('TIME')
        if now.err or expiry <= (now[1] + 2) * 1000 then return end
        if step == STEP_INHERITIFNONE then inherited = string.format('%.0f', expiry) end
      end
    else
      if keyType ~= 48 then
        local found = try('TYPE', key).ok
        if found ~= 'none' and found ~= (--[[GENERATED TYPES]]) then return end
      end
      if step == STEP_EXPIREIN then
        now = now or try('TIME')
        if now.err then return end
      elseif writes then
        -- Each command that has arguments takes these two, and the ACL does not look at them.
        local name = --[[GENERATED COMMANDS]]
        local known, may
        if last < first then known, may = pcall(allowed, name, key) else known, may = pcall(allowed, name, key, '1', '1') end
        if not (known and may) then return end
      end
      if step == STEP_EXPIREIN or inherited and step >= STEP_CREATES then
        local known, may = pcall(allowed, 'PEXPIREAT', key, '1')
        if not (known and may) then return end
      end
      writes = true
    end
    first = last + 1
  end

  local reply, n = {'done'}, 1
  first, writes = startArg, false
  for at = start, #program, 5 do
    local step, key, _, high, low = byte(program, at, at + 4)
    local last, value, stamped = first + (high - 48) * 64 + low - 49, false, false
    key = KEYS[key - 48]
    if step == STEP_EXPIREIN then
      stamped = try('PEXPIREAT', key, string.format('%.0f', now[1] * 1000 + math.floor(now[2] / 1000) + ARGV[first]))
    elseif step > STEP_EXPIREIN then
      value = try(--[[GENERATED COMMANDS]], key, unpack(ARGV, first, last))
      if type(value) == 'table' and value.err and not writes then return end
      writes = true
      if step == STEP_INCRBY and (value >= 2 ^ 53 or value <= -2 ^ 53) then value = try('GET', key) end
      if inherited and step >= STEP_CREATES then stamped = try('PEXPIREAT', key, inherited, 'NX') end
    end
    if type(value) == 'table' and value.err or type(stamped) == 'table' then
      return {err = 'PARTIAL the plan was applied in part: ' .. string.gsub((type(stamped) == 'table' and stamped or value).err, '%c', ' ')}
    end
    n, first = n + 1, last + 1
    reply[n] = step ~= STEP_SET and step ~= STEP_UNLINK and value
  end
  return reply
end

-- Redis 6.2 cannot ask its ACL, so it always takes the general case.
if ARGV[#ARGV] ~= '' and redis.acl_check_cmd then
  local reply = shortcut(ARGV[#ARGV], redis.pcall, redis.acl_check_cmd, KEYS, ARGV)
  if reply then return reply end
end


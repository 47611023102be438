-- admit raises an error if the server, for lack of memory or by its ACL, would refuse one of the writes after it had
-- accepted another. The writes start at plan[start], and adds says whether any of them can create a key.
local function admit(start, adds)
  -- refusal runs a command, and returns its error if that contains sign.
  local function refusal(sign, ...)
    local reply = redis.pcall(...)
    return type(reply) == 'table' and reply.err and string.find(reply.err, sign, 1, true) and reply.err
  end

  local lead = start -- the first op that changes data
  while plan[lead + 3] == 'inherit' do lead = lead + 6 end

  -- The server checks its memory at a script's first write command only, and only if that command can add data.
  -- So a SET that changes nothing goes first.
  if adds and (plan[lead + 3] ~= 'create' or not modern) then
    local key = KEYS[plan[lead + 1]]
    local full = refusal('OOM ', 'SET', key, '', call('TYPE', key).ok == 'none' and 'XX' or 'NX')
    if full then error(full, 0) end
  end

  -- need raises an error unless the ACL allows the probe's command on the key.
  local tried = {}
  local function need(probe, key, probeCreates)
    local command, allowed = probe[1], true
    if modern then
      allowed = redis.acl_check_cmd(command, key, unpack(probe, 2))
    elseif not tried[command] then
      -- Redis 6.2 has checked the declared keys. To learn whether it allows a command, try that on a scratch key.
      tried[command] = true
      local scratch = key .. '::\0probe'
      if probeCreates then need({'UNLINK'}, key) end
      allowed = not refusal("can't run this command", command, scratch, unpack(probe, 2))
      if probeCreates then redis.pcall('UNLINK', scratch) end
    end
    if not allowed then error('NOPERM this user may not run ' .. command .. ' on a key of the plan', 0) end
  end

  local rows, stampProbe, inherited = {}, {'PEXPIREAT', '1'}, false
  for i = start, #plan, 6 do
    local name, key, effect = plan[i], KEYS[plan[i + 1]], plan[i + 3]
    if effect == 'inherit' then
      inherited = deadline(key)
    else
      local row = rows[name] or rowOf(name)
      rows[name] = row
      -- If the first write is one command, it needs no probe: its refusal comes before anything is written.
      if i > lead or #row > 1 then
        for p = 1, #row do need(row[p], key, row.probeCreates) end
      end
      if inherited and effect == 'create' then need(stampProbe, key) end
    end
  end
end

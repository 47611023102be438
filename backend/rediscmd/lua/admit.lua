-- admit raises an error if the server, for lack of memory or by its ACL, would refuse one of the writes after it had
-- accepted another. The writes start at plan[start], and adds says whether any of them can create a key.
local function admit(start, adds)
  -- refusal runs a command, and returns its error if that contains sign.
  local function refusal(sign, ...)
    local reply = redis.pcall(...)
    return type(reply) == 'table' and reply.err and string.find(reply.err, sign, 1, true) and reply.err
  end

  -- A probe never names a key that holds data: on Kvrocks, even SET with NX replaces a list. It names a scratch key
  -- instead, which is in the slot of the key that it starts with, and under the same ACL patterns. That key cannot be
  -- declared, since a slot that migrates refuses a script with a missing key.
  local scratchSuffix = '::\0probe'

  local lead = start -- the first op that changes data
  while plan[lead + 4] == 'inherit' or plan[lead + 4] == 'publish' do lead = lead + 6 end

  -- The server checks its memory at a script's first write command only, and only if that command can add data.
  -- So a SET that changes nothing goes first. It checks memory before it objects to an undeclared key.
  if adds and (plan[lead + 4] ~= 'create' or plan[lead] == 'xcap' or not modern) then
    local key = KEYS[plan[lead + 1]]
    if call('TYPE', key).ok ~= 'none' then key = key .. scratchSuffix end
    local full = refusal('OOM ', 'SET', key, '', 'XX')
    if full then error(full, 0) end
  end

  -- need raises an error unless the ACL allows the command on the key. Its further arguments are those of a probe.
  local tried = {}
  local function need(key, probeCreates, command, ...)
    local allowed = true
    if modern then
      allowed = redis.acl_check_cmd(command, key, ...)
    elseif not tried[command] then
      -- Redis 6.2 has checked the declared keys. To learn whether it allows a command, try that on a scratch key.
      tried[command] = true
      local scratch = key .. scratchSuffix
      if probeCreates then need(key, false, 'UNLINK') end
      allowed = not refusal("can't run this command", command, scratch, ...)
      if probeCreates then redis.pcall('UNLINK', scratch) end
    end
    if not allowed then error('NOPERM this user may not run ' .. command .. ' on a key of the plan', 0) end
  end

  -- probe calls need for each probe in the op's row. script.go writes its body.
  local function probe(name, key)
    --[[GENERATED PROBES]]
  end

  local inherited = false
  for i = start, #plan, 6 do
    local name, key, form, effect = plan[i], KEYS[plan[i + 1]], plan[i + 3], plan[i + 4]
    -- If the first write is one command, it needs no probe: its refusal comes before anything is written.
    local oneCommand = form ~= 'routine' and form ~= 'int64' or effect == 'expire'
    if effect == 'inherit' then
      inherited = deadline(key)
    elseif i > lead or not oneCommand then
      probe(name, key)
    end
    if inherited and effect == 'create' then need(key, false, 'PEXPIREAT', '1') end
  end
end

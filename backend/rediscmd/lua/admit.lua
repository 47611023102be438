-- admit raises an error if the server would refuse one of the writes, which start at plan[start], after it had
-- accepted another.
local function admit(start, adds)
  -- With these arguments, a command leaves a missing key missing. RPUSH and SADD have none that do.
  local idle = {
    SET = {'', 'XX'}, HSET = {'', '', ''}, HGET = {''}, HDEL = {''}, RPUSH = {''}, SADD = {''}, SREM = {''},
    ZADD = {'XX', '0', ''}, ZREM = {''}, UNLINK = {}, PEXPIREAT = {'1'}, PERSIST = {},
  }
  local function refusal(sign, ...)
    local reply = redis.pcall(...)
    return type(reply) == 'table' and reply.err and string.find(reply.err, sign, 1, true) and reply.err
  end

  -- The server checks its memory at a script's first write command only, and only if that command can add data.
  local lead = start
  while plan[lead] == 'inherit' or plan[lead] == 'inheritifnone' do lead = lead + 5 end
  if adds and (plan[lead + 3] ~= 2 or not redis.acl_check_cmd) then
    local key = KEYS[plan[lead + 1]]
    local full = refusal('OOM ', 'SET', key, '', call('TYPE', key).ok == 'none' and 'XX' or 'NX')
    if full then error(full, 0) end
  end

  local tried = {}
  local function need(command, key)
    local allowed = true
    if redis.acl_check_cmd then
      allowed = redis.acl_check_cmd(command, key, unpack(idle[command]))
    elseif not tried[command] then
      -- Redis 6.2 has checked the declared keys. To learn whether it allows a command, try that on a scratch key.
      tried[command] = true
      local scratch, creates = key .. '::\0probe', command == 'RPUSH' or command == 'SADD'
      if creates then need('UNLINK', key) end
      allowed = not refusal("can't run this command", command, scratch, unpack(idle[command]))
      if creates then redis.pcall('UNLINK', scratch) end
    end
    if not allowed then error('NOPERM this user may not run ' .. command .. ' on a key of the plan', 0) end
  end

  local inherited = false
  for i = start, #plan, 5 do
    local name, key = plan[i], KEYS[plan[i + 1]]
    if name == 'inherit' or name == 'inheritifnone' then
      inherited = plan[i + 4]
    else
      if name == 'hprepend' or name == 'hmax' then
        need('HGET', key)
        need('HSET', key)
      elseif i > lead then -- a refusal of the first write does no harm
        need(name == 'expirein' and 'PEXPIREAT' or name, key)
      end
      if inherited and plan[i + 3] == 2 then need('PEXPIREAT', key) end
    end
  end
end

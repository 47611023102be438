-- A fast path for the most frequent plan: "if KEYS[1] contains a text and has not expired, inherit its deadline and
-- run one command on KEYS[2]". Running that plan costs less than setting up the rest of this script would. For it, the
-- last two entries of ARGV are where the command's arguments start, and its name. For any other, the last is empty.
--
-- Only success is handled here. Whatever else happens leaves the data as it was, and is left to the general case.
if ARGV[#ARGV] ~= '' then
  local redis, ARGV, modern = redis, ARGV, redis.acl_check_cmd
  local first, text, holds = tonumber(ARGV[#ARGV - 1]), redis.pcall('GET', KEYS[1]), false
  for i = 2, first - 2 do
    holds = holds or type(text) == 'string' and string.find(text, ARGV[i], 1, true)
  end
  local expiry = holds and redis.pcall(modern and 'PEXPIRETIME' or 'PTTL', KEYS[1])
  -- The last seconds before a deadline need the care of the general case.
  local time = modern and type(expiry) == 'number' and expiry > 0 and redis.pcall('TIME')
  local distant = time and time[1] and expiry > (time[1] + 2) * 1000
  if expiry == -1 or distant and modern('PEXPIREAT', KEYS[2], '1') then
    local value = redis.pcall(ARGV[#ARGV], KEYS[2], unpack(ARGV, first, #ARGV - 2))
    if type(value) ~= 'table' then
      if type(value) == 'number' and (value >= 2 ^ 53 or value <= -2 ^ 53) then value = redis.pcall('GET', KEYS[2]) end
      local stamped = expiry == -1 or redis.pcall('PEXPIREAT', KEYS[2], string.format('%.0f', expiry), 'NX')
      if type(value) == 'table' or type(stamped) == 'table' then return {err = 'PARTIAL the plan was applied in part'} end
      return {'done', false, value}
    end
  end
end

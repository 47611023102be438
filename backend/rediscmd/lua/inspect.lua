-- Finds what the user's ACL denies, and changes no data.
--
-- ARGV[1] is a number of keys and ARGV[2] one of channels, which follow in that order. The keys are not in KEYS, since
-- they may be denied or on other shards.
-- Each further argument is a sample of a command: '+' if it is safe to run on a missing key and otherwise '-', and then
-- its words, with spaces between, '|' before a subcommand, and '<key>' for its key.
--
-- The reply has a pair for each denial: 'key', 'channel' or 'command', and its name.
local lastKey, reply = 2 + ARGV[1], {}
local lastChannel = lastKey + ARGV[2]
local modern = redis.acl_check_cmd -- it came in Redis 7.0

local function report(what, name)
  reply[#reply + 1] = what
  reply[#reply + 1] = name
end

-- denied asks the ACL. The question fails for a command that the server does not know, which is no denial.
local function denied(...)
  local answered, allowed = pcall(modern, ...)
  return answered and not allowed
end

-- refused runs a command, which is the only way to ask Redis 6.2, and looks for sign in its error.
local function refused(sign, ...)
  local answer = redis.pcall(...)
  return type(answer) == 'table' and answer.err and string.find(answer.err, sign, 1, true)
end

local function words(sample, key)
  local list = {}
  for word in string.gmatch(string.sub(sample, 2), '[^ |]+') do list[#list + 1] = word == '<key>' and key or word end
  return list
end

local allowedKeys = {}
for i = 3, lastKey do
  local key = ARGV[i]
  -- A script needs to read and to write each key that it declares.
  if modern and denied('EVAL', '', '1', key) or not modern and refused("can't access", 'TYPE', key) then
    report('key', key)
  else
    allowedKeys[#allowedKeys + 1] = key
  end
end

-- Redis 6.2 would send its replicas an empty transaction for a write command that changes nothing.
if not modern then pcall(redis.set_repl, redis.REPL_NONE) end

for i = lastKey + 1, lastChannel do
  local channel = ARGV[i]
  -- A script cannot subscribe, so on Redis 6.2 only publishing is tried. An empty message is a hint that does no harm.
  if modern and (denied('PUBLISH', channel, '') or denied('SUBSCRIBE', channel) or denied('UNSUBSCRIBE', channel))
    or not modern and refused("can't", 'PUBLISH', channel, '') then
    report('channel', channel)
  end
end

local function mayNotRun(sample)
  if not modern then
    -- Redis 6.2 checks the command before the key, so any key that is missing will do.
    local scratch = ARGV[3] .. '::\0probe'
    return string.sub(sample, 1, 1) == '+' and refused("can't run this command", unpack(words(sample, scratch)))
  end
  -- With selectors, the answer can differ from key to key.
  for _, key in ipairs(allowedKeys) do
    if denied(unpack(words(sample, key))) then return true end
  end
  return false
end

local samples = {modern and '+PEXPIRETIME <key>' or '+PTTL <key>', unpack(ARGV, lastChannel + 1)}
for _, sample in ipairs(samples) do
  if mayNotRun(sample) then report('command', string.match(sample, '[^ ]+', 2)) end
end
return reply

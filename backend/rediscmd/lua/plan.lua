-- The start of both scripts.
--
-- ARGV[1] is a JSON array with four entries for each op:
--   its name: a Redis command, or a routine of these scripts
--   the position of its key in KEYS
--   how many arguments it has; those of all ops follow in ARGV, in order, and are never parsed as JSON
--   the form of its reply, as row.go lists them
-- A write has two more:
--   its effect, as row.go lists them
--   the type that its key must be checked for before the first write, or false
--
-- Lua's numbers are doubles, so a 64-bit integer stays a string. unpack fails on a few thousand values, so commands
-- take their arguments 1000 at a time.
local call, KEYS, ARGV = redis.call, KEYS, ARGV
local plan = cjson.decode(ARGV[1])
local at, index = 1, 0 -- where the current op starts in plan, and how many ops come before it
local written = false

local began -- the first reading of the clock

-- clock returns the Unix milliseconds. Before Redis 7.2 it moves while a script runs.
local function clock()
  local time = call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  began = began or now
  return now
end

local modern = redis.acl_check_cmd -- it came in Redis 7.0, as did PEXPIRETIME and PEXPIREAT's NX
local deadlines = {}

-- deadline returns the Unix milliseconds at which a key expires, or false. It remembers its answers, so a
-- key that was asked about before the first write keeps giving the deadline that it had before the plan.
local function deadline(key)
  local time = deadlines[key]
  if time == nil and modern then
    time = call('PEXPIRETIME', key)
  elseif time == nil then
    time = call('PTTL', key)
    -- Redis 6.2 tells only the time left. Added to the clock, that is exact if the clock did not tick meanwhile.
    for _ = 1, time < 0 and 0 or 10 do
      local now = clock()
      time = now + call('PTTL', key)
      if clock() == now then break end
    end
  end
  deadlines[key] = time
  if time < 0 then return false end
  return time
end

local function decimal(n) return string.format('%.0f', n) end

-- execute returns the reply of run, or else says which op failed and whether anything was written.
local function execute(run)
  local ok, result = pcall(run)
  if ok then return result end
  local problem = type(result) == 'table' and result.err or tostring(result)
  problem = string.gsub(problem, '%c', ' ')
  if written then return {err = 'PARTIAL the plan was applied in part: ' .. problem} end
  if string.find(problem, 'WRONGTYPE', 1, true) then return {'wrongtype', index} end
  local arithmetic = { --[[GENERATED ARITHMETIC]] } -- script.go puts in the set of names whose rows have that flag
  for _, sign in ipairs({'not an integer', 'overflow', 'not a number'}) do
    if arithmetic[plan[at]] and string.find(problem, sign, 1, true) then return {'badnumber', index} end
  end
  -- Clients look for a new primary when they see this code.
  if string.find(problem, 'READONLY', 1, true) then
    return {err = "READONLY You can't write against a read only replica."}
  end
  return {err = 'REFUSED ' .. problem}
end

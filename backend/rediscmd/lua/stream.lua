-- streamRange runs XRANGE or XREVRANGE, and returns the id and the value of each entry. Another client may have
-- added an entry with other fields, so the value is looked for by name.
local function streamRange(command, key, first)
  local flat = {}
  for i, entry in ipairs(call(command, key, ARGV[first], ARGV[first + 1], 'COUNT', ARGV[first + 2])) do
    local fields, value = entry[2], false
    for j = 1, #fields, 2 do
      if fields[j] == 'json' then value = fields[j + 1] end
    end
    flat[2 * i - 1], flat[2 * i] = entry[1], value
  end
  return flat
end

-- lastID returns the greatest id that a stream has had, or false. XINFO fails on a missing key.
local function lastID(key)
  if call('TYPE', key).ok == 'none' then return false end
  call('XLEN', key) -- On every server, this is WRONGTYPE for a key of another type.
  local info = call('XINFO', 'STREAM', key)
  for i = 1, #info, 2 do
    if info[i] == 'last-generated-id' then return info[i + 1] ~= '0-0' and info[i + 1] end
  end
  error('XINFO gives no last id')
end


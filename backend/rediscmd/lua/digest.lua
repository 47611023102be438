-- digest returns what backend.Entry.Digest gives for the data at a key.
local function digest(key)
  local a, b, c = 0, 0, 0
  local function add(record)
    local hash = redis.sha1hex(record)
    a = (a + tonumber(string.sub(hash, 1, 8), 16)) % 4294967296
    b = (b + tonumber(string.sub(hash, 9, 16), 16)) % 4294967296
    c = (c + tonumber(string.sub(hash, 17, 24), 16)) % 4294967296
  end

  local found = call('TYPE', key).ok
  if found == 'string' then
    add(call('GET', key))
  elseif found == 'list' then
    for i, entry in ipairs(call('LRANGE', key, 0, -1)) do add((i - 1) .. ':' .. entry) end
  elseif found == 'set' then
    for _, member in ipairs(call('SMEMBERS', key)) do add(member) end
  elseif found == 'hash' then
    local all = call('HGETALL', key)
    for i = 1, #all, 2 do add(#all[i] .. ':' .. all[i] .. all[i + 1]) end
  elseif found == 'zset' then
    local all = call('ZRANGE', key, 0, -1, 'WITHSCORES')
    for i = 1, #all, 2 do
      -- Servers spell one score in different ways, and miniredis's tonumber does not read them all.
      local score = all[i + 1]
      if score == '-0' then score = '0' end
      if not string.find(score, 'inf', 1, true) then score = string.format('%.16e', cjson.decode(score)) end
      add(score .. ':' .. all[i])
    end
  end
  return string.format('%.0f-%.0f-%.0f', a, b, c)
end

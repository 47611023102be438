-- capStream cuts a stream down to limit entries, and returns the id of the last one that it has dropped, or nil.
-- XTRIM does not tell that id, so the entry is read first, once all that are older have gone.
local function capStream(key, limit)
  local excess = redis.call('XLEN', key) - limit
  if excess <= 0 then return nil end
  if excess > 1 then redis.call('XTRIM', key, 'MAXLEN', string.format('%.0f', limit + 1)) end
  local id = redis.call('XRANGE', key, '-', '+', 'COUNT', '1')[1][1]
  redis.call('XTRIM', key, 'MAXLEN', limit)
  return id
end


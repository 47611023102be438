-- scanQuoted returns the reply to an HScanQuoted. It asks for a few fields at a time, and stops once it has done the work
-- of about budget small values, so that large ones do not block the server for longer.
local function scanQuoted(key, cursor, budget, text, all)
  local find, reply, n = string.find, {}, 1
  repeat
    local page = call('HSCAN', key, cursor, 'COUNT', math.min(budget, 25))
    local entries = page[2]
    cursor, budget = page[1], budget - 1
    for i = 1, #entries, 2 do
      local value, before, open = entries[i + 1], n, nil
      local at = find(value, text, 1, true) and find(value, '[\\"]')
      budget = budget - 1 - math.floor(#value / (at and 32 or 512))
      while at do
        if string.byte(value, at) == 92 then -- a backslash
          at = at + 1
        elseif open then
          local quoted = string.sub(value, open, at)
          if find(quoted, text, 1, true) then reply[n + 1], reply[n + 2], n = entries[i], quoted, n + 2 end
          open = nil
        else
          open = at
        end
        at = find(value, '[\\"]', at + 1)
      end
      if all and n == before then reply[n + 1], reply[n + 2], n = entries[i], false, n + 2 end
    end
  until cursor == '0' or budget < 1
  reply[1] = cursor
  return reply
end


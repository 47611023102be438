-- The reply is 'done' and then, for each op, the number of its values followed by those values.
return execute(function()
  local reply, n, first = {'done'}, 1, 2
  while plan[at] do
    local name, key, last = plan[at], KEYS[plan[at + 1]], first + plan[at + 2] - 1
    local count, values = 1, nil
    if plan[at + 3] == 1 then
      values = check(name, key, first, last) and 1 or 0
    elseif name == 'deadline' then
      values = deadline(key)
      if values then values = decimal(values) end
    elseif name == 'HMGET' then
      count, values = last - first + 1, {}
      for i = first, last, 1000 do
        values[#values + 1] = call(name, key, unpack(ARGV, i, math.min(i + 999, last)))
      end
    else
      values = call(name, key, unpack(ARGV, first, last))
      if name == 'TYPE' then
        values = values.ok
      elseif name == 'HSCAN' or name == 'SSCAN' then
        count = 1 + #values[2]
      elseif type(values) == 'table' then
        count = #values
      end
    end
    reply[n + 1], reply[n + 2] = count, values
    n, at, first = n + 2, at + 5, last + 1
  end
  return reply
end)

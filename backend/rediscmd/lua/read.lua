-- size counts the values in an array, however deeply they are nested. To spare a long flat array the walk, it takes
-- an array for flat unless its last element is an array.
local function size(array)
  if type(array[#array]) ~= 'table' then return #array end
  local n = 0
  for _, element in ipairs(array) do n = n + (type(element) == 'table' and size(element) or 1) end
  return n
end

-- The reply is 'done' and then, for each op, the number of its values followed by those values.
return execute(function()
  local reply, n, first = {'done'}, 1, 2
  while plan[at] do
    local name, key, last, form = plan[at], KEYS[plan[at + 1]], first + plan[at + 2] - 1, plan[at + 3]
    local count, values = 1, nil
    if form == 'guard' then
      values = check(name, key, first, last) and 1 or 0
    elseif name == 'deadline' then
      values = deadline(key)
      if values then values = decimal(values) end
    elseif name == 'hscanquoted' then
      values = scanQuoted(key, ARGV[first], tonumber(ARGV[first + 1]), ARGV[first + 2], ARGV[last] ~= '0')
      count = #values
    elseif name == 'xrange' or name == 'xrevrange' then
      values = streamRange(string.upper(name), key, first)
      count = #values
    elseif name == 'xlen' then
      -- On a key of another type, miniredis answers a plain XLEN twice, which puts a connection out of step.
      values = call('XLEN', key)
    elseif name == 'xlastid' then
      values = lastID(key)
    elseif form == 'joined' then
      count, values = last - first + 1, {}
      for i = first, last, 1000 do
        values[#values + 1] = call(name, key, unpack(ARGV, i, math.min(i + 999, last)))
      end
    else
      values = call(name, key, unpack(ARGV, first, last))
      if form == 'status' then values = values.ok end
      if form == 'array' then count = size(values) end
    end
    reply[n + 1], reply[n + 2] = count, values
    n, at, index, first = n + 2, at + 4, index + 1, last + 1
  end
  return reply
end)

-- Replaces the reservations of a batch of sessions in one atomic, greedy pass.
--
-- KEYS     each session's record, then each scarce product's holders (scored by when the hold ends)
-- ARGV[1]  msgpack: {sessions, wishes best first, depth}; see Claim and Wish in capacity.py
-- Returns  msgpack: for each session {revision, depth, hold's end, list is full, {holders key -> count}}
local sessions, wishes, depth = unpack(cmsgpack.unpack(ARGV[1]))
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local records, open = {}, {}

for s, session in ipairs(sessions) do
  local member, revision, milliseconds, limit, per_category, per_brand = unpack(session)
  local stored = redis.call('GET', KEYS[s])
  local old = stored and cmsgpack.unpack(stored)
  if old and (old[1] > revision or (old[1] == revision and old[2] >= depth)) then
    records[s] = old -- A redelivered or overtaken request changes nothing.
  else
    for key in pairs(old and old[5] or {}) do redis.call('ZREM', key, member) end
    records[s] = {revision, depth, now + milliseconds, false, {}}
    open[s] = {member = member, room = limit, milliseconds = milliseconds,
               per_category = per_category, per_brand = per_brand, categories = {}, brands = {}}
  end
end

local holders = {}
local function reserve(key, capacity, list, record)
  if not holders[key] then
    redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
    holders[key] = redis.call('ZCARD', key)
  end
  if holders[key] >= capacity then return false end
  holders[key] = holders[key] + redis.call('ZADD', key, record[3], list.member)
  if redis.call('PTTL', key) < list.milliseconds then redis.call('PEXPIRE', key, list.milliseconds) end
  record[5][key] = holders[key]
  return true
end

for _, wish in ipairs(wishes) do
  local s, k, capacity, category, brand = unpack(wish)
  local list = open[s]
  if list and list.room > 0
    and list.categories[category] ~= list.per_category and list.brands[brand] ~= list.per_brand
    and (k == 0 or reserve(KEYS[k], capacity, list, records[s]))
  then
    list.room = list.room - 1
    if category ~= '' then list.categories[category] = (list.categories[category] or 0) + 1 end
    if brand ~= '' then list.brands[brand] = (list.brands[brand] or 0) + 1 end
  end
end

for s, list in pairs(open) do
  records[s][4] = list.room == 0
  redis.call('SET', KEYS[s], cmsgpack.pack(records[s]), 'PX', list.milliseconds)
end
return cmsgpack.pack(records)

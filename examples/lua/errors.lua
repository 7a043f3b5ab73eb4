-- Everything here ends in a longjmp.
print(pcall(error, { code = 1 }) == false, select(2, pcall(error, "plain", 0)))
print(xpcall(function() return nil + 1 end, function(message) return "handled: " .. message end))
print(pcall(table.sort, { 3, 2, 1 }, function() error("from a callback", 0) end))
print(load("x = = 1"))

local function nest(depth)
  if depth == 0 then error("bottom", 0) end
  local _, message = pcall(nest, depth - 1)
  error(message .. ".", 0)
end
print(pcall(nest, 60))

local squares = coroutine.wrap(function()
  for i = 1, 1000 do pcall(coroutine.yield, i * i) end
  error("exhausted", 0)
end)
local sum = 0
for _ = 1, 1000 do sum = sum + squares() end
print(sum, pcall(squares))

local closing = coroutine.create(function()
  local _ <close> = setmetatable({}, { __close = function() print("closed") end })
  coroutine.yield()
end)
coroutine.resume(closing)
print(coroutine.close(closing), coroutine.status(closing))

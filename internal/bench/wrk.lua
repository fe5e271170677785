-- Each thread has one connection, and repeats the same steps on layer after layer.
-- Arguments: the numbers of connections and layers, then a path and a file to
-- PUT (or "-" to GET) for each step. Paths may hold {layer} and {run}.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
  thread:set("id", #threads)
end

local connections, layers, layer
local steps, step, run = {}, 0, 0

function init(args)
  connections, layers = tonumber(args[1]), tonumber(args[2])
  for i = 3, #args, 2 do
    local body
    if args[i + 1] ~= "-" then
      local file = assert(io.open(args[i + 1], "rb"))
      body = file:read("*a")
      file:close()
    end
    table.insert(steps, { path = args[i], method = body and "PUT" or "GET", body = body })
  end
end

function request()
  step = step % #steps + 1
  if step == 1 then
    -- Burrito runs one thing at a time on a layer, so no two connections share one.
    layer = layer and layer + connections < layers and layer + connections or id - 1
    run = run + 1
  end
  local s = steps[step]
  local path = s.path:gsub("{layer}", layer):gsub("{run}", id .. "-" .. run)
  return wrk.format(s.method, path, nil, s.body)
end

function done(summary)
  local e = summary.errors
  print(string.format("result %d %d %d", summary.requests, summary.duration, e.connect + e.read + e.write + e.status + e.timeout))
end

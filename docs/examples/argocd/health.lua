-- Argo CD's health check for every Deckhand kind.

---@class Condition
---@field type string
---@field status string
---@field message string

---@class Resource
---@field metadata {generation: integer}
---@field status {observedGeneration: integer?, conditions: Condition[]?}?

---@type Resource Argo CD sets this global.
local resource = _G["obj"]
local status = resource.status or {}

---@param wanted string
---@return Condition?
local function find(wanted)
  for _, condition in ipairs(status.conditions or {}) do
    if condition.type == wanted then
      return condition
    end
  end
  return nil
end

local ready = find("Ready")
if status.observedGeneration ~= resource.metadata.generation or ready == nil then
  return { status = "Progressing", message = "The operator has not seen this spec yet" }
end

-- In order of precedence.
for _, rule in ipairs({
  { type = "Stalled", health = "Degraded" },
  { type = "FailoverBlocked", health = "Degraded" },
  { type = "Reconciling", health = "Progressing" },
}) do
  local condition = find(rule.type)
  if condition ~= nil and condition.status == "True" then
    return { status = rule.health, message = condition.message }
  end
end

return { status = ready.status == "True" and "Healthy" or "Progressing", message = ready.message }

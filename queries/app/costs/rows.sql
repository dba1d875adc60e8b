-- The rows of `cost_lines`, under the ledger's own names.

select _start as period_start, team, _run as run_id, _resource as resource_id, null::varchar as commitment_id, null::varchar as service,
    _type as instance_type, null::varchar as usage_type, pricing, state, gpu_hours, cost, _billed_cost as billed_cost
from cost_lines

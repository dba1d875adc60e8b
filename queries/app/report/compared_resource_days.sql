-- The rows of resource_days in the period and in the one before.

select day, in_period, in_period_before, team, owner, project, workload, run_id, resource_id, instance_type, gpu_model, is_prepaid,
    gpu_hours, busy_gpu_hours, idle_gpu_hours, utilized_gpu_hours, cost, idle_cost
from dated_resource_days
where in_period or in_period_before

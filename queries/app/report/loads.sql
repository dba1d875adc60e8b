-- The one row is how hard the period's GPUs worked, and what was paid in advance for those that were idle.

select mean_utilization() as mean_utilization,
    coalesce(sum(case when is_prepaid then idle_cost end), 0) as prepaid_idle
from compared_resource_days
where in_period

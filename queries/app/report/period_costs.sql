-- The rows of daily_costs in the period.

select *,
    -- NULL where nothing was measured, so that a sum of only such rows is unknown and not 0.
    case when is_gpu and state in ('idle', 'unused_commitment') then cost when state = 'busy' then 0 end as wasted,
    case when state = 'busy' then gpu_hours when state = 'idle' then 0 end as busy_hours,
    case when state in ('busy', 'idle') then gpu_hours end as measured_hours
from compared_costs
where in_period

-- The one row is what a run's GPU time cost, and when. There is none for a run that never held a GPU.

select
    min(first_at) as first_at, max(last_at) as last_at, sum(gpu_hours) as gpu_hours, sum(cost) as cost,
    case when sum(busy_gpu_hours + idle_gpu_hours) > 0 then sum(idle_cost) end as idle_cost,
    sum(busy_gpu_hours) / nullif(sum(busy_gpu_hours + idle_gpu_hours), 0) as busy_share,
    mean_utilization() as mean_utilization,
    max(to_unixtime(last_at) - to_unixtime(last_row_at)) as row_seconds
from resource_days
where run_id = $run
group by run_id

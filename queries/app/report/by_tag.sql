-- One row is the GPU cost in the period of a project or a workload, as $tag says. Values that differ only in letter case are one.

with costs as (
    select *, coalesce(case when $tag = 'project' then project else workload end, '(none)') as named from period_costs where is_gpu
),

loads as (
    select lower(coalesce(case when $tag = 'project' then project else workload end, '(none)')) as named, mean_utilization() as mean
    from compared_resource_days
    where in_period
    group by 1
)

select case when min(c.named) = '(none)' then 'Not tagged' else min(c.named) end as tag, sum(cost) as gpu_cost, sum(wasted) as wasted,
    sum(busy_hours) / nullif(sum(measured_hours), 0) as utilization, max(l.mean) as mean_utilization, min(c.named) as _tag
from costs c
left join loads l on l.named = lower(c.named)
group by lower(c.named)

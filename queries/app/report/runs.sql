-- One row is a team's run, with its GPU time in the period, the most expensive first.

with held as (
    select run_id, team, max(owner) as owner, max(project) as project, sum(gpu_hours) as gpu_hours, sum(cost) as gpu_cost,
        case when sum(busy_gpu_hours + idle_gpu_hours) > 0 then sum(idle_cost) end as idle_cost
    from compared_resource_days
    where run_id is not null and in_period
    group by 1, 2
),

-- Only the runs that reach into the period, so that a year of others is not joined.
known as (
    select run_id, name, status from runs where last_billed_at > $from and first_billed_at < $until
)

select h.run_id as run, r.name, h.team, h.owner, r.status, h.gpu_hours, h.gpu_cost, h.idle_cost, h.run_id as _run, h.team as _team
from held h
left join known r on r.run_id = h.run_id
order by h.gpu_cost desc, h.run_id, h.team

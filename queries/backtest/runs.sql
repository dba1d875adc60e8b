-- One row is a run, with its cost and its attempts so far.

with costs as (
    select run_id, max(period_end) as last_billed_at, sum(gpu_hours) as gpu_hours, sum(cost) as cost,
        sum(case when state = 'idle' then cost else 0 end) as idle_cost,
        sum(case when state = 'unmeasured' then cost else 0 end) as unmeasured_cost
    from ledger
    where run_id is not null
    group by run_id
),

attempts as (
    select run_id, count(distinct started_at) as attempts,
        count(distinct case when status in ('preempted', 'node_failure') then started_at end) as interruptions,
        first_value(status order by started_at desc, ended_at desc, status) as status
    from jobs
    group by run_id
)

select r.name, r.team, r.owner, r.project, r.workload, r.first_billed_at, c.*, a.* except (run_id)
from costs c
join published_runs r on r.run_id = c.run_id
left join attempts a on a.run_id = c.run_id

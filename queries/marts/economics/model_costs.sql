-- One row is a team's version of a model, over all the runs that made it. Serving it is no part of that.

with versions as (
    select
        team, model, version,
        count(*) as runs,
        count(case when was_cut_short(status) then 1 end) as failed_runs,
        min(first_billed_at) as first_billed_at,
        max(last_billed_at) as last_billed_at,
        sum(gpu_hours) as gpu_hours,
        sum(cost) as cost,
        sum(lost_cost) as lost_cost,
        coalesce(bool_or(failure_cost_is_upper_bound), false) as lost_cost_is_upper_bound
    from run_economics
    where model is not null and coalesce(workload, '') <> 'inference'
    group by team, model, version
)

select *, lag(cost) over (partition by team, model order by first_billed_at, version) as previous_cost from versions

-- One row is a run in the ledger, with what it lost and how it compares with earlier runs of the same job.

with of_attempts as (
    select
        run_id,
        max(gpus) as gpus,
        max(queue_seconds) as queue_seconds,
        sum(startup_seconds) as startup_seconds,
        sum(case when billed_seconds > 0 then startup_cost end) as startup_cost,
        bool_or(is_cut_short and billed_seconds > 0) as is_cut_short,
        bool_or(has_ended) and sum(billed_seconds) > 0 as has_ended
    from billed_attempts
    group by run_id
),

work as (
    select
        run_id,
        sum(gpu_cost) as gpu_cost,
        sum(measured_gpu_hours) > 0 as is_measured,
        sum(tensor_active_hours) / nullif(sum(tensor_gpu_hours), 0) as tensor_activity,
        sum(saturated_gpu_hours) / nullif(sum(tensor_gpu_hours), 0) as saturated_share,
        sum(hardware_errors) as hardware_errors,
        ceil(max(peak_gpus) - 1e-6) as gpus,
        max(peak_machines) as machines
    from run_work
    where run_id is not null
    group by run_id
),

priced as (
    select
        r.* replace (
            case when w.is_measured then r.idle_cost end as idle_cost,
            to_unixtime(r.first_billed_at) as first_billed_at,
            to_unixtime(r.last_billed_at) as last_billed_at
        ),
        d.model,
        d.version,
        d.checkpoint_minutes,
        coalesce(a.gpus, w.gpus) as gpus,
        w.machines,
        a.queue_seconds,
        a.startup_seconds,
        case when a.startup_cost is not null then least(a.startup_cost, r.idle_cost) end as startup_cost,
        -- Idle time is already counted as lost.
        case when a.has_ended and w.gpu_cost is not null then least(coalesce(l.cost, 0), w.gpu_cost - r.idle_cost) end as failure_cost,
        a.is_cut_short and d.checkpoint_minutes is null as failure_cost_is_upper_bound,
        w.tensor_activity,
        case when w.machines > 1 then w.saturated_share > 0.5 end as may_wait_on_network,
        w.hardware_errors,
        c.job,
        c.started_at,
        c.earlier_runs,
        c.earlier_mean_cost,
        -- A run that is only partly billed can be known to cost more than the earlier ones, but not to cost less.
        case when c.is_partly_billed is not true or r.cost::double > c.earlier_mean_cost
            then r.cost::double / nullif(c.earlier_mean_cost, 0) end as cost_against_earlier
    from runs r
    left join run_details d on d.run_id = r.run_id
    left join run_comparisons c on c.run_id = r.run_id
    left join work w on w.run_id = r.run_id
    left join of_attempts a on a.run_id = r.run_id
    left join (select run_id, sum(cost) as cost from attempt_losses group by run_id) l on l.run_id = r.run_id
)

select *, coalesce(idle_cost + failure_cost, idle_cost, failure_cost) as lost_cost from priced

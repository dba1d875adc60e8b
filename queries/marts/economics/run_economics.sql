-- One row is a run in the ledger, with what it lost and how it compares with earlier runs of the same job.

with facts as (
    select
        run_id,
        first_value(value order by place, value) filter (where fact = 'model') as model,
        first_value(value order by place, value) filter (where fact = 'version') as version,
        first_value(lower(value) order by place, value) filter (where fact = 'checkpoint') as checkpoint
    from run_facts
    group by run_id
),

described as (
    select
        r.* replace (to_unixtime(r.first_billed_at) as first_billed_at, to_unixtime(r.last_billed_at) as last_billed_at),
        f.model,
        f.version,
        coalesce(
            case when regexp_like(f.checkpoint, '^[0-9]{1,9}(\.[0-9]+)? *(s|m|min|h)?$') then
                nullif(try_cast(regexp_replace(f.checkpoint, '[ a-z]+$', '') as double), 0)
                    * case right(f.checkpoint, 1) when 's' then 1.0 / 60 when 'h' then 60 else 1 end
            end,
            by_name.minutes,
            by_project.minutes
        ) as checkpoint_minutes
    from runs r
    left join facts f on f.run_id = r.run_id
    left join checkpoint_settings by_name on by_name.name = lower(r.name)
    left join checkpoint_settings by_project on by_project.name = lower(r.project)
),

billed_attempts as (
    select
        a.*,
        r.checkpoint_minutes * 60 as interval_seconds,
        coalesce(a.gpus, 1)::double as weight,
        greatest(least(a.started_at + a.seconds, r.last_billed_at) - greatest(a.started_at, r.first_billed_at), 0) as billed_seconds,
        greatest(a.started_at + a.seconds - r.last_billed_at, 0) as unbilled_seconds,
        a.has_failed or a.was_preempted or a.lost_a_node as is_cut_short,
        a.seconds - coalesce(a.startup_seconds, 0) as working_seconds
    from described r
    join attempts a on a.run_id = r.run_id
),

-- An attempt that reached a checkpoint loses half an interval on average. Any other loses all of its work.
-- Only what has been billed counts.
lost_attempts as (
    select
        *,
        least(billed_seconds, case
            when not is_cut_short then 0
            when working_seconds >= interval_seconds then greatest(interval_seconds / 2 - unbilled_seconds, 0)
            else billed_seconds
        end)::double as lost_seconds
    from billed_attempts
),

-- An attempt whose record names no billed machine has no cost of its own. It has its share, by GPU time, of the run's work.
losses as (
    select
        run_id,
        max(gpus) as gpus,
        max(queue_seconds) as queue_seconds,
        sum(startup_seconds) as startup_seconds,
        bool_or(is_cut_short and billed_seconds > 0) as is_cut_short,
        sum(case when billed_seconds > 0 then startup_cost end) as startup_cost,
        sum((work_cost::double * lost_seconds / nullif(greatest(billed_seconds * work_share, lost_seconds), 0))::decimal(28, 12)) as priced_loss,
        case when bool_or(has_ended) then
            sum(case when work_cost is null then weight * lost_seconds else 0 end) / nullif(sum(weight * billed_seconds), 0)
        end as unpriced_loss_share
    from lost_attempts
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
        r.* replace (case when w.is_measured then r.idle_cost end as idle_cost),
        w.gpu_cost,
        coalesce(l.gpus, w.gpus) as gpus,
        w.machines,
        l.queue_seconds,
        l.startup_seconds,
        case when l.startup_cost is not null then least(l.startup_cost, r.idle_cost) end as startup_cost,
        -- Idle time is already counted as lost.
        case when l.unpriced_loss_share is not null then least(
            coalesce(l.priced_loss, 0) + ((w.gpu_cost - r.idle_cost)::double * l.unpriced_loss_share)::decimal(28, 12),
            w.gpu_cost - r.idle_cost
        )
        end as failure_cost,
        l.is_cut_short and r.checkpoint_minutes is null as failure_cost_is_upper_bound,
        w.tensor_activity,
        case when w.machines > 1 then w.saturated_share > 0.5 end as may_wait_on_network,
        w.hardware_errors,
        c.job,
        c.earlier_runs,
        c.earlier_mean_cost
    from described r
    left join run_comparisons c on c.run_id = r.run_id
    left join work w on w.run_id = r.run_id
    left join losses l on l.run_id = r.run_id
)

select
    *,
    coalesce(idle_cost + failure_cost, idle_cost, failure_cost) as lost_cost,
    cost::double / nullif(earlier_mean_cost, 0) as cost_against_earlier
from priced

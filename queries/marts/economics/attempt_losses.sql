-- One row is a billed attempt that was cut short, with the cost of the work that it lost.
-- One that reached a checkpoint loses half an interval on average. Any other loses all of its work. Only what has been billed counts.

with lost as (
    select a.*, d.checkpoint_minutes is null as is_upper_bound,
        least(a.billed_seconds, case
            when a.seconds - coalesce(a.startup_seconds, 0) >= minutes(d.checkpoint_minutes)
                then greatest(minutes(d.checkpoint_minutes) / 2 - a.unbilled_seconds, 0)
            else a.billed_seconds
        end)::double as lost_seconds
    from billed_attempts a
    left join run_details d on d.run_id = a.run_id
    where a.is_cut_short and a.billed_seconds > 0
),

-- An attempt whose record names no billed machine has no cost of its own. It has its share, by GPU time, of the run's work.
totals as (
    select a.run_id, sum(coalesce(a.gpus, 1) * a.billed_seconds) as gpu_seconds, max(w.gpu_cost) as gpu_cost
    from billed_attempts a
    join (select run_id, sum(gpu_cost) as gpu_cost from run_work group by run_id) w on w.run_id = a.run_id
    where a.run_id in (select run_id from billed_attempts where is_cut_short and work_cost is null)
    group by a.run_id
)

select l.run_id, r.team, l.started_at, l.started_at + l.seconds as ended_at, l.is_upper_bound,
    case
        when l.work_cost is null then (t.gpu_cost - r.idle_cost)::double * coalesce(l.gpus, 1) * l.lost_seconds / nullif(t.gpu_seconds, 0)
        else coalesce(l.work_cost::double * l.lost_seconds / nullif(greatest(l.billed_seconds * l.work_share, l.lost_seconds), 0), 0)
    end::decimal(28, 12) as cost
from lost l
join runs r on r.run_id = l.run_id
left join totals t on t.run_id = l.run_id

-- One row is an hour, on one machine, of an attempt's start-up or of an attempt that was cut short. It has the GPU-hours in which the
-- attempt was idle before its first busy slot, and those in which it was not idle.

with spans as (
    select a.*, case when s.run_id is null then a.started_at else coalesce(s.busy_at, a.started_at + hours(6)) end as startup_until
    from attempt_spans a
    left join attempt_starts s on s.run_id = a.run_id and s.started_at = a.started_at
),

hours as (
    select run_id, holder_id, started_at, is_cut_short, machine_id, hour, min(held_from) as held_from,
        sum(gpus * (least(held_until, hour + hours(1)) - greatest(held_from, hour))) / hours(1) as held,
        sum(gpus * greatest(least(held_until, startup_until, hour + hours(1)) - greatest(held_from, hour), 0)) / hours(1) as starting
    from (
        select *,
            unnest(generate_series(
                start_of_hour(held_from), case when is_cut_short then held_until else least(held_until, startup_until) end - 1, hours(1)
            )) as hour
        from spans
        where is_cut_short or held_from < startup_until
    )
    group by 1, 2, 3, 4, 5, 6
),

-- Several attempts can share an hour. Its idle time goes to their start-ups first, and the rest is spread evenly over their other time.
totals as (
    select s.*, h.held_us / microseconds(hours(1)) as held, h.idle_us / microseconds(hours(1)) as idle
    from (select holder_id, machine_id, hour, sum(starting) as starting from hours group by 1, 2, 3) s
    join holder_hours h on h.holder_id = s.holder_id and h.machine_id = s.machine_id and h.hour = s.hour
    where h.idle_us > 0
),

idle_hours as (
    select h.*,
        coalesce(h.starting * least(t.idle, t.starting) / nullif(t.starting, 0), 0) as startup_gpu_hours,
        coalesce((h.held - h.starting) * greatest(t.idle - t.starting, 0) / nullif(t.held - t.starting, 0), 0) as other_idle
    from hours h
    left join totals t on t.holder_id = h.holder_id and t.machine_id = h.machine_id and t.hour = h.hour
)

select run_id, started_at, machine_id, hour, held_from, startup_gpu_hours,
    case when is_cut_short then greatest(held - startup_gpu_hours - other_idle, 0) end as work_gpu_hours,
    case when is_cut_short then held end as gpu_hours
from idle_hours
where is_cut_short or startup_gpu_hours > 0

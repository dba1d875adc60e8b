-- One row is an attempt that started in the month, with the first slot in which a GPU of its nodes was busy.
-- It has no row unless telemetry saw its start, and that slot came within six hours: a longer wait is a hang.

with hosts as (
    select coalesce(renamed.run_id, j.run_name) as run_id, j.holder_id, j.started_at, n.host_number,
        least(j.ended_at, j.started_at + hours(6)) as watched_until
    from job_holders j
    join recorded_spans r on r.holder_id = j.holder_id and r.started_at = j.started_at and r.is_job
    join host_numbers n on n.machine_id = r.machine_id and n.host = r.host
    left join month_run_renames renamed on renamed.run_name = j.run_name and j.started_at >= renamed.valid_from and j.started_at < renamed.valid_until
    left join month on true
    where j.started_at < coalesce(month_end, end_of_time())
),

hours as (
    select *, unnest(generate_series(start_of_hour(started_at), watched_until, hours(1))) as hour from hosts
),

slots as (
    select host_number, holder_id, slot_start, bool_or(is_busy) as is_busy
    from slot_readings
    where is_busy or is_idle
    group by 1, 2, 3
)

select a.run_id, a.started_at, min(case when s.is_busy then s.slot_start end) as busy_at
from hours a
join slots s on s.host_number = a.host_number and start_of_hour(s.slot_start) = a.hour
where s.slot_start >= a.started_at and s.slot_start < a.watched_until and coalesce(s.holder_id, a.holder_id) = a.holder_id
group by a.run_id, a.started_at
having bool_or(s.is_busy) and min(s.slot_start) < a.started_at + slots(2)

-- One row is a span, within a day of the month, in which an attempt held GPUs on a host. It may have started in an earlier month.

-- A run list may give an attempt as one row for each node.
with merged as (
    select holder_id, run_name, started_at, max(ended_at) as ended_at,
        coalesce(bool_or(was_cut_short(status)), false) as is_cut_short
    from job_holders
    group by 1, 2, 3
)

select coalesce(renamed.run_id, a.run_name) as run_id, a.holder_id, a.started_at, a.is_cut_short, r.machine_id, r.host, r.gpus,
    r.started_at as held_from, r.ended_at as held_until
from merged a
join recorded_spans r on r.holder_id = a.holder_id and r.started_at >= a.started_at and r.ended_at <= a.ended_at
left join month_run_renames renamed on renamed.run_name = a.run_name and a.started_at >= renamed.valid_from and a.started_at < renamed.valid_until
where r.is_job and r.machine_id is not null

-- One row is an attempt of a job near the month, as a holder. Attempts that differ only in time share a holder id.

with near as (
    select j.*
    from job_attempts j
    join month m on j.started_at < m.month_end + days(1) and j.ended_at >= m.month_start - days(1)
),

-- Most runs have one attempt. They skip the window, which is slow with many partitions.
repeated as (
    select attempt_id, min(attempt_id) over (partition by run_name, job_user, account, job_partition, team, project, workload) as holder_id
    from near
    where run_name in (select run_name from job_attempts group by run_name having count(*) > 1)
)

select
    coalesce(r.holder_id, j.attempt_id) as holder_id,
    concat(j.run_name, '|', j.job_user, '|', j.account, '|', j.job_partition, '|', j.team, '|', j.project, '|', j.workload) as holder_key,
    j.* except (team, workload),
    j.team as named_team,
    w.workload,
    case when j.scheduler = 'slurm' then 'training' end as usual_workload
from near j
left join repeated r on r.attempt_id = j.attempt_id
left join workload_names w on w.written = lower(trim(j.workload))

-- One row is an attempt of a job near the month, as a holder. Attempts that differ only in time share a holder id.

select
    min(j.attempt_id) over (partition by j.run_name, j.job_user, j.account, j.job_partition, j.team, j.project, j.workload) as holder_id,
    concat(j.run_name, '|', j.job_user, '|', j.account, '|', j.job_partition, '|', j.team, '|', j.project, '|', j.workload) as holder_key,
    j.* except (team, workload),
    coalesce(named.team, lower(trim(j.team)), by_account.team) as team,
    case
        when j.team is not null then 'the run list'
        when by_account.team is not null then 'the Slurm account ' || j.account
    end as team_source,
    w.workload,
    case when j.scheduler = 'slurm' then 'training' end as usual_workload
from job_attempts j
join month m on j.started_at < m.month_end + 86400 and j.ended_at >= m.month_start - 86400
left join team_claims named on named.kind = 'name' and named.value = lower(trim(j.team))
left join team_claims by_account on by_account.kind = 'slurm_account' and by_account.value = lower(j.account)
left join workload_names w on w.written = lower(trim(j.workload))

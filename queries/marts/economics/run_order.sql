-- One row is a run, with its place in a list in which the runs of each job, team, owner and project follow each other in time.

with recorded as (
    select run_id, min(started_at) as started_at, max(started_at + seconds) as ended_at from attempts where seconds > 0 group by run_id
),

-- A record may reach a few minutes past its machine's billed time.
described as (
    select r.run_id, r.team, r.owner, r.project, r.status, r.cost, job_of(r.name, r.run_id) as job,
        greatest(to_unixtime(r.first_billed_at), j.started_at) as started_at,
        coalesce(j.started_at < to_unixtime(r.first_billed_at) - minutes(15) or j.ended_at > to_unixtime(r.last_billed_at) + minutes(15), false)
            as is_partly_billed
    from runs r
    left join recorded j on j.run_id = r.run_id
)

select run_id, job, started_at, is_partly_billed,
    -- A run that was cut short, or is only partly billed, says little about what a whole one costs.
    case when coalesce(status, 'completed') = 'completed' and not is_partly_billed then cost end as whole_cost,
    row_number() over (order by team, owner, project, job_key, started_at, run_id)::bigint as place,
    rank() over (order by team, owner, project, job_key)::bigint as first_place_of_job
from (select *, coalesce(lower(job), run_id) as job_key from described)

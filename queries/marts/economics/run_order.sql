-- One row is a run, with its place in a list in which the runs of each job, team, owner and project follow each other in time.

with keyed as (
    select *, coalesce(lower(job), run_id) as job_key
    from (select run_id, team, owner, project, first_billed_at, status, cost, job_of(name, run_id) as job from runs)
)

select run_id, job,
    -- A run that was cut short says little about what a whole one costs.
    case when coalesce(status, 'completed') = 'completed' then cost end as whole_cost,
    row_number() over (order by team, owner, project, job_key, first_billed_at, run_id)::bigint as place,
    rank() over (order by team, owner, project, job_key)::bigint as first_place_of_job
from keyed

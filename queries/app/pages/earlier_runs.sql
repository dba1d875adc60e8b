-- One row is one of the ten runs of the same job that came before a run.

with timed as (
    select *, coalesce(started_at, first_billed_at) as began_at from run_economics
)

select e.run_id as run, e.name, e.first_billed_at as first_billed, replace(e.status, '_', ' ') as status, e.gpu_hours, e.cost, e.run_id as _run
from (select * from timed where run_id = $run) r
join timed e on lower(e.job) = lower(r.job) and e.team = r.team and coalesce(e.owner, '') = coalesce(r.owner, '')
    and coalesce(e.project, '') = coalesce(r.project, '')
where e.began_at < r.began_at or e.began_at = r.began_at and e.run_id < r.run_id
order by e.began_at desc, e.run_id desc
limit 10

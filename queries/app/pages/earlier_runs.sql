-- One row is one of the ten runs of the same job that came before a run.

select e.run_id as run, e.name, e.first_billed_at as first_billed, replace(e.status, '_', ' ') as status, e.gpu_hours, e.cost, e.run_id as _run
from (select * from run_economics where run_id = $run) r
join run_economics e on lower(e.job) = lower(r.job) and e.team = r.team and coalesce(e.owner, '') = coalesce(r.owner, '')
    and coalesce(e.project, '') = coalesce(r.project, '')
where e.first_billed_at < r.first_billed_at or e.first_billed_at = r.first_billed_at and e.run_id < r.run_id
order by e.first_billed_at desc, e.run_id desc
limit 10

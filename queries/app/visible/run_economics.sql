-- As for `runs`. A run is not compared with earlier ones if any run of its job is shared with another team, since the mean would give
-- away that team's part.

with hidden as (
    select distinct run_id from shared_runs where not array_has($teams, team)
),

shared_jobs as (
    select distinct r.team, lower(r.job) as job from hidden h join run_economics r on r.run_id = h.run_id
)

select r.* replace (
    case when s.team is null then r.earlier_runs end as earlier_runs,
    case when s.team is null then r.earlier_mean_cost end as earlier_mean_cost,
    case when s.team is null then r.cost_against_earlier end as cost_against_earlier
)
from run_economics r
left join shared_jobs s on s.team = r.team and s.job = lower(r.job)
left anti join hidden h on h.run_id = r.run_id
where array_has($teams, r.team)

-- The runs that `gpuledger runs` was asked for. One that no bill has yet has a `cost` of 0, and its estimates beside that.
-- $owner has each of a person's names on a line.

with known as (
    select * from run_economics
    union all by name
    select e.run_id, e.name, e.team, e.owner, e.project, e.workload, e.cost, 0::double as gpu_hours, j.status
    from run_estimates e
    left anti join run_economics r on r.run_id = e.run_id
    left join (select run_id, last_value(status order by started_at) as status from jobs group by run_id) j on j.run_id = e.run_id
)

select k.*, e.estimated_cost, case when e.run_id is null then k.cost else e.billed_and_estimated end as cost_so_far, e.cost_per_hour,
    e.unpriced_gpu_hours, r.experiment, r.tracker_name, r.tracker_url
from known k
left join (
    select run_id, first_at, last_seen_at, estimated_cost, cost_so_far as billed_and_estimated, cost_per_hour, unpriced_gpu_hours from run_estimates
) e on e.run_id = k.run_id
left join runs r on r.run_id = k.run_id
where ($team = '' or k.team = $team or k.team in (select team from team_tree where ancestor = $team))
    and ($project = '' or lower(k.project) = lower($project))
    and ($owner = '' or is_among($owner, k.owner))
    and ($model = '' or lower(k.model) = lower($model))
    and ($status = '' or k.status = $status)
    and ($workload = '' or k.workload = $workload)
    and coalesce(e.last_seen_at, k.last_billed_at) > $since and coalesce(k.first_billed_at, e.first_at) < $until
order by
    case $sort
        when 'cost' then coalesce(e.billed_and_estimated, k.cost)::double
        when 'lost' then k.lost_cost::double
        else to_unixtime(coalesce(k.started_at, k.first_billed_at, e.first_at))::double
    end desc nulls last,
    k.run_id
limit $most

-- The runs that `gpuledger runs` was asked for.

select * from run_economics
where ($team = '' or team = $team or team in (select team from team_tree where ancestor = $team))
    and ($project = '' or lower(project) = lower($project))
    and ($owner = '' or lower(owner) = lower($owner))
    and ($model = '' or lower(model) = lower($model))
    and ($status = '' or status = $status)
    and ($workload = '' or workload = $workload)
    and last_billed_at > $since and first_billed_at < $until
order by
    case $sort when 'cost' then cost::double when 'lost' then lost_cost::double else to_unixtime(first_billed_at)::double end desc nulls last,
    run_id
limit $most

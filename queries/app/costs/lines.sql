-- One row is a ledger row that `gpuledger costs` was asked for, with everything that it can be grouped by.
-- The months are $from to $to, and for a comparison also $earlier_from to $earlier_to. $owner has each of a person's names on a line.

select
    billing_period as month,
    to_char(period_start, '%G-W%V') as week,
    to_char(period_start, '%Y-%m-%d') as day,
    l.team, coalesce(t.department, l.team) as department, project, owner, workload, gpu_model, provider, account_id as account, pricing, state,
    billing_period < $from as is_earlier,
    -- Only GPU time whose hours are known has a price.
    case when gpu_hours <> 0 then lower(coalesce(gpu_model, instance_type, '')) end as priced_model,
    cost,
    case when is_gpu then cost else 0::decimal(28, 12) end as gpu_cost,
    gpu_hours,
    dimension_set_id
from ledger l
left join team_tree t on t.team = l.team and t.depth = 0
left join team_tree under on under.team = l.team and lower(under.ancestor) = lower($team)
where (billing_period between $from and $to or billing_period between $earlier_from and $earlier_to)
    and ($team = '' or lower(l.team) = lower($team) or under.team is not null)
    and ($project = '' or lower(project) = lower($project))
    and ($owner = '' or strpos($owner, concat(chr(10), lower(owner), chr(10))) > 0)
    and ($workload = '' or lower(workload) = lower($workload))
    and ($gpu_model = '' or lower(gpu_model) = lower($gpu_model))
    and ($provider = '' or lower(provider) = lower($provider))
    and ($account = '' or lower(account_id) = lower($account))
    and ($pricing = '' or lower(pricing) = lower($pricing))
    and ($state = '' or lower(state) = lower($state))

-- One row is a ledger row of the span `now` or of the span `earlier`, with everything that it can be grouped by.
-- $team includes the teams under it, and $owner has each of a person's names on a line.

select
    billing_period as month,
    to_char(period_start, '%G-W%V') as week,
    to_char(period_start, '%Y-%m-%d') as day,
    l.team, coalesce(t.department, l.team) as department, project, owner, workload, gpu_model, provider, account_id as account, pricing, state,
    not (billing_period between $now_first_month and $now_last_month and period_start >= $now_start and period_start < $now_end) as is_earlier,
    -- Only GPU time whose hours are known has a price.
    case when gpu_hours <> 0 then lower(coalesce(gpu_model, instance_type, '')) end as priced_model,
    cost,
    case when is_gpu then cost else 0::decimal(28, 12) end as gpu_cost,
    gpu_hours,
    dimension_set_id,
    -- No dimension's name begins like these.
    period_start as _start, run_id as _run, coalesce(resource_id, commitment_id, service) as _resource, coalesce(instance_type, usage_type) as _type,
    billed_cost as _billed_cost
from ledger l
left join team_tree t on t.team = l.team and t.depth = 0
left join team_tree under on under.team = l.team and lower(under.ancestor) = lower($team)
where (billing_period between $now_first_month and $now_last_month and period_start >= $now_start and period_start < $now_end
        or billing_period between $earlier_first_month and $earlier_last_month and period_start >= $earlier_start and period_start < $earlier_end)
    and ($team = '' or lower(l.team) = lower($team) or under.team is not null)
    and ($owner = '' or is_among($owner, owner))
    and (is_gpu or not $only_gpu)

-- One row is a payer's day of GPU cost under the scope of a budget that has an owner or a dimension.

with days as (
    select billing_period, start_of_day(to_unixtime(period_start)) as day, team, lower(project) as project, lower(owner) as owner,
        dimension_set_id, coalesce(pricing = 'capacity_block', false) as is_one_off, payer_id, sum(cost) as cost,
        sum(gpu_hours::decimal(28, 12)) as gpu_hours
    from ledger
    where is_gpu and (owner is not null or dimension_set_id is not null)
    group by 1, 2, 3, 4, 5, 6, 7, 8
),

-- Each branch starts from what narrows a budget most, so that a day joins only the budgets that it may count for.
candidates as (
    select s.team as scope_team, s.project as scope_project, s.owner as scope_owner, s.dimension, s.dimension_value, d.*
    from narrow_scopes s
    join days d on d.owner = s.owner_name
    left join dimensions v on v.billing_period = d.billing_period and v.dimension_set_id = d.dimension_set_id and v.dimension = s.dimension
    where s.dimension is null or lower(v.value) = s.dimension_value
    union all
    select s.team, s.project, s.owner, s.dimension, s.dimension_value, d.*
    from narrow_scopes s
    join dimensions v on s.owner is null and v.dimension = s.dimension and lower(v.value) = s.dimension_value
    join days d on d.billing_period = v.billing_period and d.dimension_set_id = v.dimension_set_id
)

select
    d.billing_period, to_timestamp_seconds(d.day) as day, coalesce(d.scope_team, '') as team, coalesce(d.scope_project, '') as project,
    narrowed_by(d.scope_owner, d.dimension, d.dimension_value) as narrowed_by, d.is_one_off, d.payer_id, sum(d.cost) as cost,
    sum(d.gpu_hours)::double as gpu_hours
from candidates d
left join team_tree t on t.team = d.team and t.ancestor = d.scope_team
where (d.scope_team is null or d.scope_team = d.team or t.team is not null)
    and (d.scope_project is null or d.scope_project = d.project)
group by 1, 2, 3, 4, 5, 6, 7

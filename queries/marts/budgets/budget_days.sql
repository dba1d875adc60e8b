-- One row is a day of GPU cost under a scope that a budget can have: a team's project, a team, a project or the company, and each
-- of the narrower scopes that a budget does have. A team includes the teams under it. An empty team or project stands for all of
-- them, so that budgets can join on equal keys.

select
    d.billing_period,
    d.day,
    case when by_team then coalesce(t.ancestor, d.team) else '' end as team,
    case when by_project then lower(project) else '' end as project,
    '' as narrowed_by,
    is_one_off,
    sum(cost) as cost,
    sum(gpu_hours) as gpu_hours,
    -- Whoever ran the jobs, the company has spent the money.
    coalesce(sum(case when by_team or by_project then waiting_cost end), 0) as waiting_cost,
    coalesce(sum(case when by_team or by_project then gpu_hours * waiting_cost::double / nullif(cost::double, 0) end), 0) as waiting_gpu_hours
from daily_costs d
left join team_tree t on t.team = d.team
cross join (values (true, true), (true, false), (false, true), (false, false)) as scopes (by_team, by_project)
where is_gpu and (by_team or coalesce(t.depth, 0) = 0)
group by 1, 2, 3, 4, 5, 6

union all by name

select *, 0::decimal(28, 12) as waiting_cost, 0::double as waiting_gpu_hours from narrow_budget_days

-- One row is a payer's day of GPU cost under a scope that a budget can have: a team's project, a team, a project or the company, and each
-- of the narrower scopes that a budget does have. A team includes the teams under it. An empty team or project stands for all of
-- them, so that budgets can join on equal keys.

-- Each cost counts once for its team, and once more for its team's project. A reader that leaves out the rows `by_project` is much faster.
with own as (
    select billing_period, day, team, false as by_project, '' as project, is_one_off, payer_id, cost, gpu_hours, waiting_cost,
        waiting_gpu_hours
    from daily_totals
    where is_gpu
    union all
    select billing_period, day, team, true as by_project, lower(project) as project, is_one_off, payer_id, sum(cost), sum(gpu_hours),
        sum(waiting_cost), sum(waiting_gpu_hours())
    from daily_costs
    where is_gpu and project <> ''
    group by 1, 2, 3, 5, 6, 7
),

scoped as (
    select d.* replace (case when by_team then coalesce(t.ancestor, d.team) else '' end as team)
    from (values (true), (false)) as scopes (by_team)
    cross join own d
    left join team_tree t on t.team = d.team
    where by_team or coalesce(t.depth, 0) = 0
)

select
    billing_period, day, team, by_project, project, '' as narrowed_by, is_one_off, payer_id,
    sum(cost) as cost,
    sum(gpu_hours) as gpu_hours,
    -- Whoever ran the jobs, the company has spent the money.
    coalesce(sum(case when team <> '' or project <> '' then waiting_cost end), 0) as waiting_cost,
    coalesce(sum(case when team <> '' or project <> '' then waiting_gpu_hours end), 0) as waiting_gpu_hours
from scoped
group by 1, 2, 3, 4, 5, 7, 8

union all by name

select *, project <> '' as by_project, 0::decimal(28, 12) as waiting_cost, 0::double as waiting_gpu_hours from narrow_budget_days

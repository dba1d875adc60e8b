-- One row is a budget under which there are estimates, with what is billed and what is estimated apart.
-- A budget for a span of days has one row, in its last month that has a ledger. Time that a job may turn out to have held is left
-- out of every budget but the company's.

with candidates as (
    select *, row_number() over (partition by name order by is_next, billing_period desc) as place
    from (select *, false as is_next from budgets union all by name select *, true as is_next from next_budgets)
),

open_budgets as (
    select *, coalesce(to_unixtime(starts_at), month_start(billing_period)) as first_at,
        coalesce(to_unixtime(ends_at), month_end(billing_period)) as end_at
    from candidates
    where starts_at is null or place = 1
),

-- An empty team stands for all of them, and a team includes those under it.
scoped as (
    select case when by_team then coalesce(t.ancestor, e.team) else '' end as team, start_of_day(e.period_start) as day,
        lower(e.project) as project, e.budget_owner, e.dimension_values, e.may_be_held, sum(e.cost) as cost, sum(e.gpu_hours) as gpu_hours
    from (values (true), (false)) as scopes (by_team)
    cross join unbilled_estimates e
    left join team_tree t on t.team = e.team
    where by_team or coalesce(t.depth, 0) = 0
    group by 1, 2, 3, 4, 5, 6
),

sums as (
    select b.name, b.billing_period, sum(s.cost) as estimated_cost, sum(s.gpu_hours) as estimated_gpu_hours
    from open_budgets b
    join scoped s on s.team = coalesce(b.team, '') and s.day >= b.first_at and s.day < b.end_at
    where (b.project is null or b.project = s.project) and (b.owner is null or b.owner = s.budget_owner)
        and (b.dimension is null or strpos(s.dimension_values, concat(chr(10), b.dimension, '=', b.dimension_value, chr(10))) > 0)
        and (s.may_be_held is not true or coalesce(b.team, b.project, b.owner, b.dimension) is null)
    group by 1, 2
),

judged as (
    select b.*, s.estimated_cost, s.estimated_gpu_hours, coalesce(b.budget::double, b.budget_gpu_hours) as allowed,
        case when b.budget is null then coalesce(b.spent_gpu_hours, 0) - coalesce(b.waiting_gpu_hours, 0) + s.estimated_gpu_hours
            else (coalesce(b.spent, 0) - coalesce(b.waiting_cost, 0) + s.estimated_cost)::double end as used
    from sums s
    join open_budgets b on b.name = s.name and b.billing_period = s.billing_period
),

-- A budget that is exceeded has reached 100, whether or not that is one of its levels.
reached as (
    select name, billing_period, greatest(max(case when used * 100 >= allowed * percent then percent end), 100) as level
    from (select name, billing_period, used, allowed, unnest(levels) as percent from judged)
    where used > allowed + 1e-6
    group by 1, 2
)

select j.* replace (coalesce(j.spent, 0) as spent, coalesce(j.spent_gpu_hours, 0) as spent_gpu_hours, coalesce(j.level, 0) as level),
    coalesce(j.used > j.allowed + 1e-6, false) as is_exceeded, r.level as estimated_level
from judged j
left join reached r on r.name = j.name and r.billing_period = j.billing_period

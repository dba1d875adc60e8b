-- One row is a GPU budget in a month, with what has been spent of it. For a budget with a span, that is all up to the month's end.

with spending as (
    select b.name, b.billing_period, coalesce(sum(d.cost), 0)::decimal(28, 12) as spent,
        coalesce(sum(d.waiting_cost), 0)::decimal(28, 12) as waiting_cost,
        coalesce(sum(d.gpu_hours::decimal(28, 12)), 0)::decimal(28, 6) as spent_gpu_hours,
        coalesce(sum(d.waiting_gpu_hours::decimal(28, 12)), 0)::decimal(28, 6) as waiting_gpu_hours
    from (
        select name, billing_period, starts_at, ends_at, coalesce(team, '') as team, coalesce(project, '') as project,
            narrowed_by(owner, dimension, dimension_value) as narrowed_by
        from applicable_budgets
    ) b
    left join budget_days d on d.team = b.team and d.project = b.project and coalesce(d.narrowed_by, '') = b.narrowed_by
        and counts_for_budget(d.day, d.billing_period, b.billing_period, b.starts_at, b.ends_at)
    group by 1, 2
),

-- Cost that waits for job records may be another team's, so it reaches no level.
judged as (
    select s.name, s.billing_period, coalesce(b.budget, b.budget_gpu_hours::decimal(28, 12)) as allowed, unnest(b.levels) as percent,
        case when b.budget is null then s.spent_gpu_hours - s.waiting_gpu_hours else s.spent - s.waiting_cost end::decimal(28, 12) as used
    from spending s
    join applicable_budgets b on b.name = s.name and b.billing_period = s.billing_period
),

reached as (
    select name, billing_period, max(case when used > 0 and used * 100 >= allowed * percent then percent else 0 end) as level
    from judged
    group by 1, 2
)

select b.*, s.spent, s.waiting_cost, s.spent_gpu_hours::double as spent_gpu_hours, s.waiting_gpu_hours::double as waiting_gpu_hours, r.level
from reached r
join spending s on s.name = r.name and s.billing_period = r.billing_period
join applicable_budgets b on b.name = r.name and b.billing_period = r.billing_period

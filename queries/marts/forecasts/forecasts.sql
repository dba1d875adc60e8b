-- One row is a budget whose month or span the bill has begun and not finished, with where it is heading.

with open as (
    select b.*, w.today, coalesce(b.team, '') as team_key, coalesce(b.project, '') as project_key,
        narrowed_by(b.owner, b.dimension, b.dimension_value) as narrowed_by,
        case when b.budget is null then 'gpu_hours' else 'cost' end as unit,
        coalesce(b.budget::double, b.budget_gpu_hours) as allowed,
        case when b.budget is null then b.spent_gpu_hours - coalesce(b.waiting_gpu_hours, 0)
            else (b.spent - coalesce(b.waiting_cost, 0))::double end as used,
        coalesce(to_unixtime(b.starts_at), month_start(b.billing_period)) / days(1) as first_day,
        coalesce(to_unixtime(b.ends_at), month_end(b.billing_period)) / days(1) as end_day
    from forecast_window w
    cross join (select *, max(billing_period) over (partition by name) as last_period from budgets) b
    where b.starts_at is null or b.billing_period = b.last_period
),

running as (
    select o.*, d.day, o.used + coalesce(sum(d.expected) over (partition by o.name order by d.day), 0) as total
    from open o
    left join expected_days d on d.team = o.team_key and d.project = o.project_key and d.narrowed_by = o.narrowed_by and d.unit = o.unit
        and d.day >= o.first_day and d.day < o.end_day
    where o.today >= o.first_day and o.today < o.end_day
)

select
    name, team, project, billing_period, budget, spent, holder, period, budget_gpu_hours, spent_gpu_hours,
    case when budget is not null then round(max(total), 2) end as forecast,
    case when budget is null then round(max(total), 2) end as forecast_gpu_hours,
    min(case when total > allowed + 1e-6 and used <= allowed then day end) * days(1) as exceeded_on
from running
group by 1, 2, 3, 4, 5, 6, 7, 8, 9, 10

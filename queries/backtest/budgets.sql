-- One row is a budget in a month that had begun, with what had been spent.

with spending as (
    select b.name, b.billing_period, coalesce(sum(d.cost), 0)::decimal(28, 12) as spent
    from published_budgets b
    left join (select billing_period, team, lower(project) as project, sum(cost) as cost from daily_costs where is_gpu group by all) d
        on d.billing_period = b.billing_period and (b.team is null or d.team = b.team) and (b.project is null or d.project = b.project)
    where to_unixtime(to_timestamp(b.billing_period || '-01')) < to_unixtime($until)
    group by 1, 2
),

reached as (
    select s.name, s.billing_period, s.spent, max(case when s.spent > 0 and s.spent * 100 >= l.budget * l.percent then l.percent else 0 end) as level
    from spending s
    join (select name, billing_period, budget, unnest(levels) as percent from published_budgets) l
        on l.name = s.name and l.billing_period = s.billing_period
    group by 1, 2, 3
)

select b.* except (spent, level), r.spent, r.level
from published_budgets b
join reached r on r.name = b.name and r.billing_period = b.billing_period

-- One row is a budget whose month the bill has not finished, with where it is heading.
-- Each day from the bill's last, unfinished one on is expected to cost what weekdays, or weekend days, did over the
-- last two weeks. One-off cost counts as spent, but is not expected again. It takes a week of history.

with calendar as (
    select
        b.name, b.team, b.project, b.billing_period, b.budget, b.spent, h.first_day,
        to_unixtime(r.billed_until) / 86400 as today,
        to_unixtime(to_timestamp(b.billing_period || '-01')) / 86400 as month_start,
        to_unixtime(to_timestamp(b.billing_period || '-01') + interval '1 month') / 86400 as month_end
    from budgets b
    cross join bill_reach r
    cross join (select to_unixtime(min(day)) / 86400 as first_day from daily_costs) h
),

days as (
    select *, unnest(generate_series(greatest(today - 14, first_day), month_end - 1)) as day_number
    from calendar
    where today >= month_start and today < month_end and today - first_day >= 7
),

recurring as (
    select to_unixtime(day) / 86400 as day_number, team, lower(project) as project, sum(cost)::double as cost
    from daily_costs
    where is_gpu and not is_one_off
    group by all
),

so_far as (
    -- Day 0, 1 January 1970, was a Thursday.
    select d.name, d.team, d.project, d.billing_period, d.budget, d.spent, d.today, d.day_number,
        (d.day_number + 3) % 7 >= 5 as is_weekend, coalesce(sum(r.cost), 0) as cost
    from days d
    left join recurring r
        on r.day_number = d.day_number and (d.team is null or r.team = d.team) and (d.project is null or r.project = d.project)
    group by all
),

expected as (
    select *, avg(case when day_number < today then cost end) over (partition by name, is_weekend) as usual from so_far
),

running as (
    select *, spent::double + sum(greatest(usual - cost, 0)) over (partition by name order by day_number) as total
    from expected
    where day_number >= today
)

select
    name, team, project, billing_period, budget, spent,
    round(max(total), 2) as forecast,
    min(case when total > budget::double and spent <= budget then day_number end) * 86400 as exceeded_on
from running
group by 1, 2, 3, 4, 5, 6

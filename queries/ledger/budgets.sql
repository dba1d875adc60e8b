-- One row is a team's GPU budget in a month that has a ledger.

with spending as (
    select m.billing_period, b.team, b.budget, coalesce(sum(d.cost), 0)::decimal(28, 12) as spent
    from (select distinct billing_period from months) m
    cross join team_budgets b
    left join team_days d on d.billing_period = m.billing_period and d.team = b.team and d.is_gpu
    group by 1, 2, 3
)

select
    spending.*,
    case
        when spent <= 0 then 0
        when spent >= budget then 100
        when spent * 10 >= budget * 9 then 90
        when spent * 4 >= budget * 3 then 75
        when spent * 2 >= budget then 50
        else 0
    end as level,
    currency
from spending
cross join settings

-- One row is one of the last 13 months, the latest first, with the columns of `report/days.sql`.

select
    month_start(billing_period) as day,
    sum(cost) as cost,
    sum(case when is_gpu then cost else 0 end) as gpu_cost,
    sum(case when is_gpu then 0 else cost end) as other_cost,
    sum(case when state = 'busy' then cost else 0 end) as busy,
    sum(case when state = 'idle' and is_held then cost else 0 end) as idle_in_a_job,
    sum(case when state = 'idle' and not is_held then cost else 0 end) as held_by_nobody,
    sum(case when state = 'unmeasured' then cost else 0 end) as unmeasured,
    sum(case when state = 'unused_commitment' and is_gpu then cost else 0 end) as unused_commitment
from daily_costs
group by billing_period
order by 1 desc
limit 13

-- One row is a team's cost on a day under one payer, over all its projects. Budgets and forecasts start from these, which are far fewer rows than
-- `daily_costs` has.

select billing_period, payer_id, day, team, is_gpu, is_one_off, sum(cost) as cost, sum(gpu_hours) as gpu_hours, sum(waiting_cost) as waiting_cost,
    sum(waiting_gpu_hours()) as waiting_gpu_hours
from daily_costs
group by 1, 2, 3, 4, 5, 6

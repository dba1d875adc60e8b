-- One row is a team's cost in the period, the most expensive first.

select
    c.team,
    sum(case when is_gpu then cost else 0 end) as gpu_cost,
    sum(wasted) as wasted,
    sum(case when state = 'unmeasured' then cost else 0 end) as unmeasured,
    sum(busy_hours) / nullif(sum(measured_hours), 0) as utilization,
    max(l.mean) as mean_utilization,
    sum(cost) as all_spend,
    c.team as _team
from period_costs c
left join (select team, mean_utilization() as mean from compared_resource_days where in_period group by team) l on l.team = c.team
group by c.team
order by gpu_cost desc, all_spend desc, c.team

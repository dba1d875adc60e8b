-- One row is a service's cost for one of its units, over the period's days that have both counts and a bill.

select
    name as service, team,
    case when unit like '%tokens' then 'million ' || unit else unit end as unit,
    sum(count) / case when unit like '%tokens' then 1e6 else 1 end as count,
    sum(cost) as cost,
    (sum(cost)::double / sum(count) * case when unit like '%tokens' then 1e6 else 1 end)::decimal(28, 12) as cost_of_one,
    team as _team, name as _service, unit_costs.unit as _unit
from unit_costs
where day >= $from and day < $until and count is not null and cost is not null
group by name, team, unit_costs.unit
having sum(count) > 0
order by cost desc, service, unit

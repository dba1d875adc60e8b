-- One row is a day behind a service's unit cost.

select day, name as service, unit, count, idle_cost, cost
from unit_costs
where day >= $from and day < $until and count is not null and cost is not null and name = $service and unit = $unit
order by day

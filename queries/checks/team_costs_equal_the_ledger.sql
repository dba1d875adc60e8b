-- Sharing moves cost between teams, and neither makes nor loses any.

select sum(cost) as cost_difference, sum(billed_cost) as billed_difference
from (
    select cost, billed_cost from team_costs
    union all
    select -cost, -billed_cost from ledger
)
having sum(cost) <> 0 or sum(billed_cost) <> 0

-- One row is the team's direct cost, its part of a shared cost, or what pooled rates add. There are none if all is direct.

with costs as (
    select * from team_costs where billing_period like $month
)

select allocation, shared_pool, sum(cost) as cost
from costs
where (team = $name or team in (select team from team_tree where ancestor = $name)) and exists (select 1 from costs where allocation <> 'direct')
group by 1, 2
order by 1, 2

-- One row is a GPU model, with the two teams that ran most of it on demand in the period. It names no figures.

with uses as (
    select gpu_model, team, sum(cost - idle_cost) as cost
    from resource_days
    where day >= $from and day < $until and pricing = 'on_demand' and not is_prepaid and team <> 'unassigned'
    group by 1, 2
)

select gpu_model, string_agg(team, ' and ' order by place) as teams
from (select *, row_number() over (partition by gpu_model order by cost desc, team) as place from uses where cost > 0)
where place <= 2
group by gpu_model

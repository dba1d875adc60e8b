-- One row is one of the teams that the figure includes. There are none for a team that has no others under it.

select team, sum(cost) as cost
from subject
where exists (select 1 from team_tree where ancestor = $name and depth > 0)
group by team
order by 2 desc, 1

-- One row is a team that bears part of the cost of a run that has several.

select distinct m.run_id, m.team
from (select run_id from run_months group by run_id having min(team) <> max(team)) shared
join run_months m on m.run_id = shared.run_id

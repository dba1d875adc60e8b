-- One row is an item that is advised, the largest saving first.

select title as advice, team, monthly_saving, concat(initcap(risk_level) || ' risk. ', risk) as risk, id as _item
from advice
where status = 'advised'
order by monthly_saving desc, id

-- One row is an item of advice, the largest saving first.

select title as advice, team, monthly_saving, concat(initcap(risk_level) || ' risk. ', risk) as risk, id as _item
from advice
where status = 'advised' and monthly_saving > 0
order by monthly_saving desc, id

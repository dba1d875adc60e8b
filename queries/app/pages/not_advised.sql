-- One row is an item that is not counted as a saving.

select title as advice, replace(status, '_', ' ') as status, lever, team, monthly_amount as at_stake,
    dismissed_by || ': ' || dismissed_reason as dismissed_by, id as _item
from advice
where status <> 'advised'
order by monthly_amount desc nulls last, id

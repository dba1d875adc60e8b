-- One row is the times and amounts of a ledger row.

with labelled as (
    select h.item_id, h.holder_id, h.state, h.era, l.label_id
    from (select label_id, unnest(holding_ids) as holding_id from ledger_labels) l
    join holdings h on h.holding_id = l.holding_id
)

select
    l.label_id,
    p.period_start,
    p.period_end,
    sum(p.gpu_hours::decimal(28, 12))::double as gpu_hours,
    sum(p.cost) as cost,
    sum(p.billed_cost) as billed_cost,
    sum(p.list_cost) as list_cost
from labelled l
join dated_parts p on p.item_id = l.item_id and p.holder_id = l.holder_id and p.state = l.state and p.era = l.era
group by 1, 2, 3

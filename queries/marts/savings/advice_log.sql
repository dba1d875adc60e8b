-- One row is an item of advice as it was first given, and when it was last. No row is ever dropped. An item that comes back
-- after four weeks is a new row.

with today as (
    select * from advice_items where status = 'advised' and monthly_saving > 0
),

kept as (
    select p.* replace (
        case when t.observed_until > p.last_advised_at and t.observed_until <= p.last_advised_at + interval '28 days' then t.observed_until
            else p.last_advised_at end as last_advised_at
    )
    from previous_advice_log p
    left join today t on t.id = p.id
)

select * from kept

union all by name

select t.id, t.lever, t.team, t.subject, t.title, t.monthly_saving, t.resource_ids, t.instance_type, t.region,
    t.observed_from as baseline_from, t.observed_until as first_advised_at, t.observed_until as last_advised_at
from today t
left join (select id, max(last_advised_at) as last_advised_at from kept group by id) k on k.id = t.id
where k.id is null or k.last_advised_at < t.observed_until

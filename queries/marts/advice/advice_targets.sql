-- One row is what an item of the first four levers is about: its machines, or a pool of like machines that come and go.

select lever, subject,
    case when not bool_and(is_pooled) then string_agg(resource_id, ',' order by resource_id) end as resource_ids,
    case when bool_and(is_pooled) then min(instance_type) end as instance_type,
    case when bool_and(is_pooled) then min(region) end as region
from (
    select distinct s.lever, s.subject, m.resource_id, m.instance_type, m.region, s.subject = m.subject and m.subject <> m.resource_id as is_pooled
    from advice_machines m
    join savings s on s.machine = m.machine
    where s.lever <> 'spot'
)
group by lever, subject

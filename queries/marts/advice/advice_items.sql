-- One row is an item of advice, before dismissals.

with items as (
    select * from advice_findings
    union all by name
    select 'unknown/' || lever as id, 'not_enough_data' as status, lever, 'the company' as subject, title, next_step from short_history
)

select i.*, h.until as observed_until, h.recent_from as observed_from, t.resource_ids, t.instance_type, t.region
from advice_history h
cross join items i
left join advice_targets t on t.lever = i.lever and t.subject = i.subject and i.status = 'advised'

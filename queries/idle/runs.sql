-- One row is a job or pod, with how its GPUs were in each slot.

with places as (
    select run_name, named_struct('host_id', host_id, 'last_slot', max(slot_start), 'gpus', last_value(gpus order by slot_start)) as place
    from (select run_name, host_id, slot_start, coalesce(max(recorded_gpus), sum(held_gpus)) as gpus from watched_holdings group by 1, 2, 3)
    group by run_name, host_id
),

latest as (
    select run_name, last_value(holder_id order by slot_start, holder_id) as holder_id from watched_holdings group by run_name
),

labels as (
    select tag_set_id, array_agg(named_struct('key', key, 'value', value)) as tags from tags group by tag_set_id
)

select l.run_name as id, h.team, h.owner, coalesce(h.workload, h.usual_workload) as workload, t.tags, s.streams, s.slots, p.places
from latest l
join holders h on h.holder_id = l.holder_id
join (select * from watched_timelines where is_run) s on s.id = l.run_name
join (select run_name, array_agg(place) as places from places group by run_name) p on p.run_name = l.run_name
left join labels t on t.tag_set_id = h.label_set_id
order by l.run_name

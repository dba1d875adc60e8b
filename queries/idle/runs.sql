-- One row is a job or pod, with how its GPUs were in each slot.
-- A job that only its record names is judged by all GPUs of its nodes that no other holder is named on.

with named as (
    select h.run_name, w.*, w.gpu_share as held_gpus, null::double as recorded_gpus
    from watched_slots w
    join holders h on h.holder_id = w.holder_id
),

recorded as (
    select h.run_name, j.holder_id, j.gpus, j.started_at, j.ended_at,
        coalesce(j.host, case when regexp_like(j.node, '^[0-9.]+$') then j.node else split_part(j.node, '.', 1) end) as short_name
    from recorded_spans j
    join holders h on h.holder_id = j.holder_id
    left join (select distinct run_name from named) n on n.run_name = h.run_name
    where j.is_job and n.run_name is null
),

-- A node without telemetry may be where the work is.
partly_seen as (
    select distinct r.run_name
    from recorded r
    left join (select distinct short_name from watched_slots) w on w.short_name = r.short_name
    where w.short_name is null
),

held as (
    select * from named
    union all by name
    select r.run_name, r.holder_id, r.gpus as recorded_gpus, w.gpu_share as held_gpus, w.* except (holder_id)
    from recorded r
    join watched_slots w on w.short_name = r.short_name and w.slot_start >= r.started_at and w.slot_start < r.ended_at
    left join partly_seen p on p.run_name = r.run_name
    where w.holder_id is null and p.run_name is null
),

gpu_slots as (
    select run_name, slot_start, host_id, gpu_id, bool_and(is_idle) as is_idle, bool_and(is_busy) as is_busy,
        bool_or(shows_work) as shows_work, avg(power_watts) as power, avg(tensor_activity) as tensor
    from held
    group by 1, 2, 3, 4
),

slots as (
    select run_name, slot_start, count(*) as streams, named_struct(
        'start', slot_start, 'idle_gpus', count(*) filter (where is_idle), 'busy_gpus', count(*) filter (where is_busy),
        'shows_work', bool_or(shows_work), 'power', avg(power), 'tensor', avg(tensor)
    ) as slot
    from gpu_slots
    group by 1, 2
),

places as (
    select run_name, named_struct('host_id', host_id, 'last_slot', max(slot_start), 'gpus', last_value(gpus order by slot_start)) as place
    from (select run_name, host_id, slot_start, coalesce(max(recorded_gpus), sum(held_gpus)) as gpus from held group by 1, 2, 3)
    group by run_name, host_id
),

latest as (
    select run_name, last_value(holder_id order by slot_start, holder_id) as holder_id from held group by run_name
),

labels as (
    select tag_set_id, array_agg(named_struct('key', key, 'value', value)) as tags from tags group by tag_set_id
)

select l.run_name as id, h.team, h.owner, coalesce(h.workload, h.usual_workload) as workload, t.tags, s.streams, s.slots, p.places
from latest l
join holders h on h.holder_id = l.holder_id
join (select run_name, max(streams) as streams, array_agg(slot order by slot_start) as slots from slots group by run_name) s on s.run_name = l.run_name
join (select run_name, array_agg(place) as places from places group by run_name) p on p.run_name = l.run_name
left join labels t on t.tag_set_id = h.label_set_id
order by l.run_name

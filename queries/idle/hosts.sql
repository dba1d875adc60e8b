-- One row is a host, with how its GPUs were in each slot.

with gpu_slots as (
    select host_id, slot_start, gpu_id, bool_and(is_idle) as is_idle, bool_and(is_busy) as is_busy, bool_or(shows_work) as shows_work,
        avg(power_watts) as power, avg(tensor_activity) as tensor
    from watched_slots
    group by 1, 2, 3
),

slots as (
    select host_id, slot_start, named_struct(
        'start', slot_start, 'idle_gpus', count(*) filter (where is_idle), 'busy_gpus', count(*) filter (where is_busy),
        'shows_work', bool_or(shows_work), 'power', avg(power), 'tensor', avg(tensor)
    ) as slot
    from gpu_slots
    group by 1, 2
),

hosts as (
    select
        host_id,
        min(short_name) as short_name,
        -- A name that people know it by, where one source gives that and another the id.
        coalesce(min(nullif(node, host_id)), host_id) as node,
        array_agg(distinct node) as nodes,
        max(machine_id) as machine_id,
        bool_and(names_its_machine) as names_its_machine,
        count(distinct gpu_id) as streams,
        -- Two sources can report one GPU, by its UUID and by its number.
        greatest(count(distinct case when starts_with(gpu_id, node || '/') then split_part(gpu_id, '/', -1) end),
            count(distinct case when not starts_with(gpu_id, node || '/') then gpu_id end)) as gpus,
        bool_or(holder_id is not null) as has_holders
    from watched_slots
    group by host_id
)

select
    h.host_id as id, h.node, h.nodes, h.machine_id, h.names_its_machine, h.streams, h.gpus, s.slots,
    h.has_holders or r.short_name is not null or coalesce(h.machine_id not like 'i-%', false) as is_in_cluster
from hosts h
join (select host_id, array_agg(slot order by slot_start) as slots from slots group by host_id) s on s.host_id = h.host_id
left join (select distinct coalesce(host, split_part(node, '.', 1)) as short_name from recorded_spans) r on r.short_name = h.short_name
order by h.node, h.host_id

-- One row is a host, or a job or pod, with how its GPUs were in each slot.
-- view

with watched as (
    select false as is_run, host_id as id, * from watched_slots
    union all by name
    select true as is_run, run_name as id, * from watched_holdings
),

each_gpu as (
    select is_run, id, slot_start, bool_and(is_idle) as is_idle, bool_and(is_busy) as is_busy, bool_or(shows_work) as shows_work,
        avg(power_watts) as power, avg(tensor_activity) as tensor,
        -- Two sources can report one GPU, by its UUID and by its number.
        max(case when starts_with(gpu_id, node || '/') then split_part(gpu_id, '/', -1) end) as number
    from watched
    group by is_run, id, slot_start, host_id, gpu_id
),

slots as (
    select is_run, id, slot_start, count(*) as streams, greatest(count(distinct number), count(*) - count(number)) as gpus, named_struct(
        'start', slot_start, 'idle_gpus', count(*) filter (where is_idle), 'busy_gpus', count(*) filter (where is_busy),
        'shows_work', bool_or(shows_work), 'power', avg(power), 'tensor', avg(tensor)
    ) as slot
    from each_gpu
    group by 1, 2, 3
)

-- A restart can bring other hardware, so a host has as many GPUs as its fullest slot, not as it has had ids.
select is_run, id, max(streams) as streams, max(gpus) as gpus, array_agg(slot order by slot_start) as slots from slots group by 1, 2

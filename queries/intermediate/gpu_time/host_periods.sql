-- One row is a billed resource in an hour, or in a day for a bill that is not hourly, with the tensor activity of its busy
-- GPUs, and whether they count hardware errors. A machine with neither counter has no row.

with periods as (
    select
        machine_id,
        seconds,
        hour / seconds * seconds as period_start,
        bool_or(has_tensor) as has_tensor,
        sum(tensor_active_slots) / sum(tensor_slots) as tensor_activity,
        coalesce(sum(saturated_slots), 0) / sum(tensor_slots) as saturated_share,
        bool_or(has_error_counters) as has_error_counters
    from (values (hours(1)), (days(1))) as lengths (seconds)
    cross join host_hours
    where has_tensor or has_error_counters
    group by 1, 2, 3
)

select i.resource_id, p.*
from (select distinct machine_id, resource_id from gpu_items) i
join periods p on p.machine_id = i.machine_id

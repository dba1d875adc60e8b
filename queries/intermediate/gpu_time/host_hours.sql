-- One row is a machine in an hour in which its GPUs reported: how hard they worked, at most, and which counters they have.

with series_hours as (
    select
        series_id,
        host_number,
        start_of_hour(slot_start) as hour,
        bool_or(is_busy) as was_busy,
        max(gpu_utilization) as peak_utilization,
        max(memory_used_mib) as peak_memory_mib,
        count(tensor_activity) as tensor_readings,
        sum(case when is_busy and tensor_activity is not null then gpu_share end) as tensor_slots,
        sum(case when is_busy then gpu_share * tensor_activity end) as tensor_active_slots,
        -- A kernel that waits for its peers reads as full utilization, while the tensor cores stand still.
        sum(case when gpu_utilization >= 80 and tensor_activity < 0.1 then gpu_share end) as saturated_slots,
        count(xid_errors) + count(ecc_errors) as error_readings
    from slot_readings
    where host_number is not null
    group by 1, 2, 3
)

select
    machine_id,
    hour,
    count(case when was_busy or peak_memory_mib > 1024 then 1 end) as gpus_in_use,
    sum(peak_utilization) / 100 as demand_gpus,
    max(peak_utilization) as peak_utilization,
    max(peak_memory_mib) as peak_memory_mib,
    bool_or(has_slices) as has_slices,
    sum(tensor_readings) > 0 as has_tensor,
    sum(tensor_slots) as tensor_slots,
    sum(tensor_active_slots) as tensor_active_slots,
    sum(saturated_slots) as saturated_slots,
    sum(error_readings) > 0 as has_error_counters
from (
    select
        n.machine_id,
        h.hour,
        bool_or(h.was_busy) as was_busy,
        max(h.peak_utilization) as peak_utilization,
        max(h.peak_memory_mib) as peak_memory_mib,
        bool_or(s.mig_id is not null) as has_slices,
        sum(h.tensor_readings) as tensor_readings,
        sum(h.tensor_slots) as tensor_slots,
        sum(h.tensor_active_slots) as tensor_active_slots,
        sum(h.saturated_slots) as saturated_slots,
        sum(h.error_readings) as error_readings
    from gpu_series s
    join series_hours h on h.series_id = s.series_id
    join host_numbers n on n.host_number = h.host_number
    group by n.machine_id, h.hour, s.gpu_id
) gpus
left join month on true
where hour < coalesce(month_end, end_of_time())
group by machine_id, hour

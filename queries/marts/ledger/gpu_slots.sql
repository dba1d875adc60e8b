-- One row is a GPU and holder in a slot, billed or not.

with spans as (
    select s.* from series_spans s left join month on true where valid_from < coalesce(month_end, end_of_time())
)

select
    slot_start, node, machine_id, gpu_id, gpu_model, mig_id, mig_profile, run_id,
    case when is_busy then 'busy' when is_idle then 'idle' else 'unmeasured' end as state,
    gpu_share, samples, utilization, memory_used_mib, power_watts, tensor_activity, xid_code, xid_errors, ecc_errors
from spans s
join slot_readings r on r.series_id = s.series_id and r.valid_from = s.valid_from

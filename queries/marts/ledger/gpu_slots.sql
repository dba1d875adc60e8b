-- One row is a GPU and holder in a slot, billed or not.

select
    slot_start, node, machine_id, gpu_id, gpu_model, mig_id, mig_profile, run_id, state, gpu_share, samples, utilization,
    memory_used_mib, power_watts, tensor_activity, xid_code, xid_errors, ecc_errors
from slot_readings
left join month on true
where slot_start < coalesce(month_end, end_of_time())

-- One row is a GPU and holder in a slot, billed or not.
-- view

select
    r.slot_start,
    r.node,
    r.machine_id,
    r.gpu_id,
    r.gpu_model,
    r.mig_id,
    r.mig_profile,
    coalesce(renamed.run_id, h.run_name) as run_id,
    r.state,
    r.gpu_share,
    r.samples,
    r.utilization,
    r.memory_used_mib,
    r.power_watts,
    r.tensor_activity,
    r.xid_code,
    r.xid_errors,
    r.ecc_errors
from slot_readings r
left join holders h on h.holder_id = r.holder_id
left join run_renames renamed
    on renamed.run_name = h.run_name and r.slot_start >= renamed.valid_from and r.slot_start < renamed.valid_until

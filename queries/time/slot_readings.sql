-- One row is a GPU and holder in a slot, with its machine and its state.
-- view

with joined as (
    select
        r.*,
        s.node,
        s.gpu_id,
        s.gpu_model,
        s.mig_id,
        s.mig_profile,
        m.machine_id,
        m.host,
        m.node_gpus,
        h.holder_id,
        -- SageMaker gives one sum for all of a host's GPUs.
        case when s.is_whole_host then m.node_gpus else 1 end as gpus_summed
    from gpu_readings r
    join gpu_series s on s.series_id = r.series_id
    left join series_machines m on m.series_id = r.series_id and r.sampled_at >= m.valid_from and r.sampled_at < m.valid_until
    left join series_holders h on h.series_id = r.series_id and r.sampled_at >= h.valid_from and r.sampled_at < h.valid_until
),

per_gpu as (
    select
        * except (gpu_share, utilization, gpu_utilization),
        gpu_share * coalesce(gpus_summed, 1) as gpu_share,
        case when utilization / gpus_summed <= 100 then utilization / gpus_summed end as utilization,
        case when gpu_utilization / gpus_summed <= 100 then gpu_utilization / gpus_summed end as gpu_utilization
    from joined
)

select
    per_gpu.*,
    case
        when gpu_utilization is null then 'unmeasured'
        -- The margin keeps a mean of exactly the threshold busy, whatever its rounding.
        when gpu_utilization >= idle_threshold - 1e-9 then 'busy'
        -- A GPU is idle only when the signals at hand agree.
        when other_activity >= idle_threshold or may_be_frozen then 'unmeasured'
        else 'idle'
    end as state
from per_gpu
cross join settings

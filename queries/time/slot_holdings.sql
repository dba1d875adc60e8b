-- One row is a holder, or nobody, on a node in a slot: the GPU time that telemetry names it for, by state, and the time
-- that a record says it held. It covers one of `claim_slices`.
-- view

with recorded_slots as (
    select *, unnest(generate_series(started_at / 300 * 300, ended_at - 1, 300)) as slot_start
    from recorded_spans
    where machine_id is not null and gpus > 0 and started_at >= $slice_start and started_at < $slice_end
        -- An aged month's rollup already holds what its records claim.
        and not exists (select 1 from aged_rollup)
),

recorded_jobs as (
    select distinct holder_id, machine_id from recorded_spans where is_job and gpus > 0
),

parts as (
    select
        r.machine_id, r.host, r.node_gpus, r.slot_start, r.holder_id,
        j.holder_id is not null as is_job,
        case when r.state = 'busy' then round(r.gpu_share * 300e6) else 0 end as busy,
        case when r.state = 'idle' then round(r.gpu_share * 300e6) else 0 end as idle,
        case when r.state = 'unmeasured' then round(r.gpu_share * 300e6) else 0 end as unmeasured,
        0::double as recorded
    from slot_readings r
    left join recorded_jobs j on j.holder_id = r.holder_id and j.machine_id = r.machine_id
    where r.machine_id is not null and r.slot_start >= $slice_start and r.slot_start < $slice_end
    union all
    select machine_id, host, node_gpus, slot_start, holder_id, is_job, 0::double as busy, 0::double as idle, 0::double as unmeasured,
        round(gpus * (least(ended_at, slot_start + 300) - greatest(started_at, slot_start)) * 1e6)
    from recorded_slots
)

select
    machine_id,
    host,
    slot_start,
    holder_id,
    bool_or(is_job) as is_job,
    max(node_gpus) * 300e6 as node_us,
    sum(busy) as busy_us,
    sum(idle) as idle_us,
    sum(busy + idle + unmeasured) as named_us,
    sum(recorded) as recorded_us
from parts
group by machine_id, host, slot_start, holder_id

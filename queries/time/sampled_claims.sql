-- One row is a holder on a machine in an hour: the GPU time that it claims, by state, and what it leaves unheld.
--
-- In each slot, holders that telemetry names keep their own GPUs' states. The node's other busy time then goes to the
-- holders that only a record names, in proportion and up to what they held; then its other idle time; and the rest of
-- what they held is unmeasured.
-- for each row of claim_slices

with sized as (
    select
        *,
        -- Two sources can report one GPU, and an instance can have a part of one.
        least(1, node_us / nullif(sum(named_us) over slot, 0)) as shrink,
        coalesce(node_us, nullif(sum(named_us) over slot, 0)) as capacity_us,
        sum(case when is_job then recorded_us else 0 end) over slot as jobs_us,
        sum(case when holder_id is not null and not is_job then named_us else 0 end) over slot as pods_us,
        sum(case when not is_job then recorded_us else 0 end) over slot as requests_us
    from slot_holdings
    window slot as (partition by machine_id, host, slot_start)
),

-- Jobs come first, then the pods that telemetry names, then pods' requests.
ranked as (
    select
        *,
        case
            when holder_id is null or named_us = 0 then 0
            when is_job then least(1, recorded_us / (named_us * shrink))
            else least(1, greatest(capacity_us - jobs_us, 0) / (pods_us * shrink))
        end as kept,
        case
            when recorded_us = 0 then 0
            when is_job then greatest(recorded_us - named_us * shrink, 0)
            when capacity_us is null then recorded_us
            else recorded_us * least(1, greatest(capacity_us - jobs_us - pods_us * shrink, 0) / requests_us)
        end as open_us
    from sized
),

released as (
    select
        *,
        round(busy_us * shrink * (1 - kept)) as released_busy_us,
        round(idle_us * shrink * (1 - kept)) as released_idle_us
    from ranked
),

drawn as (
    select
        *,
        coalesce(sum(released_busy_us) over slot / nullif(sum(round(open_us)) over slot, 0), 0) as busy_rate,
        coalesce(sum(released_idle_us) over slot / nullif(sum(round(open_us)) over slot, 0), 0) as idle_rate
    from released
    window slot as (partition by machine_id, host, slot_start)
),

slots as (
    select
        *,
        round(open_us * least(1, busy_rate)) as drawn_busy_us,
        round(open_us * least(1 - least(1, busy_rate), idle_rate)) as drawn_idle_us
    from drawn
)

select
    machine_id,
    slot_start / 3600 * 3600 as hour,
    holder_id,
    sum(round(named_us * shrink * kept + open_us)) as held_us,
    sum(round(busy_us * shrink * kept) + drawn_busy_us) as busy_us,
    sum(round(idle_us * shrink * kept) + drawn_idle_us) as idle_us,
    -- These two mean something only when summed over the hour's holders.
    sum(released_busy_us - drawn_busy_us) as unheld_busy_us,
    sum(released_idle_us - drawn_idle_us) as unheld_idle_us
from slots
group by 1, 2, 3

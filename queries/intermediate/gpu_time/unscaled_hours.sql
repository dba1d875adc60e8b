-- One row is a holder on a machine in an hour: the GPU time that it held, by state, what it leaves unheld, and what it asked for in vain.
--
-- In each slot, holders that telemetry names keep their own GPUs' states. The node's other busy time then goes to the
-- holders that only a record names, in proportion and up to what they held; then its unmeasured time; and only then its
-- other idle time, so that no holder is called idle on GPUs that it may not have had.

with rates as (
    select
        host_number,
        slot_start,
        least(1, coalesce(sum(released_busy_us) / nullif(sum(round(open_us)), 0), 0)) as busy_rate,
        coalesce(sum(released_idle_us) / nullif(sum(round(open_us)), 0), 0) as idle_rate,
        -- The node's time that is not measured, and that no named holder keeps.
        greatest((max(measurable_us) - sum(held_us - open_us + released_busy_us + released_idle_us)) / nullif(sum(round(open_us)), 0), 0)
            as unmeasured_rate
    from slot_releases
    group by host_number, slot_start
),

slots as (
    select h.*, round(open_us * busy_rate) as drawn_busy_us,
        round(open_us * least(greatest(1 - busy_rate - unmeasured_rate, 0), idle_rate)) as drawn_idle_us
    from rates r
    join slot_releases h on h.host_number = r.host_number and h.slot_start = r.slot_start
),

hours as (
    select
        host_number,
        start_of_hour(slot_start) as hour,
        holder_id,
        sum(held_us) as held_us,
        sum(kept_busy_us + drawn_busy_us) as busy_us,
        sum(kept_idle_us + drawn_idle_us) as idle_us,
        -- These two mean something only when summed over the hour's holders.
        sum(released_busy_us - drawn_busy_us) as unheld_busy_us,
        sum(released_idle_us - drawn_idle_us) as unheld_idle_us,
        sum(unmet_us) as unmet_us
    from slots
    group by 1, 2, 3
)

select n.machine_id, h.hour, holder_id, sum(held_us) as held_us, sum(busy_us) as busy_us, sum(idle_us) as idle_us,
    sum(unheld_busy_us) as unheld_busy_us, sum(unheld_idle_us) as unheld_idle_us, sum(unmet_us) as unmet_us
from host_numbers n
join hours h on h.host_number = n.host_number
group by 1, 2, 3

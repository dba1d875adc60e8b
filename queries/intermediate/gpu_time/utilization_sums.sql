-- One row is the busy or the idle slots of a machine on a day, with the sum of their utilization in percent.
-- It is for a run that telemetry names, or under '' for the GPUs on which it names none.

with sums as (
    select series_id, valid_from, is_busy,
        sum((gpu_share * gpu_utilization)::decimal(28, 12)) as utilized, sum(gpu_share::decimal(28, 12)) as measured
    from slot_readings
    where is_busy or is_idle
    group by 1, 2, 3
)

select machine_id, coalesce(run_id, '') as run_id, start_of_day(s.valid_from) as day, is_busy,
    sum(utilized)::double as utilized, sum(measured)::double as measured
from series_spans s
join sums r on r.series_id = s.series_id and r.valid_from = s.valid_from
where machine_id is not null
group by 1, 2, 3, 4

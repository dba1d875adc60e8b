-- One row is a sample that shows new hardware errors on a GPU, with the run that telemetry names on that GPU, if any.

-- An error can be reported for the whole device, or just after it has ended its job. It then goes to the GPU's only run in that slot.
-- One that shows after a silence may have happened at any time in it, so its run must have been there throughout.
with placed as (
    select f.node, f.gpu_id, f.seen_at, f.xid_code, f.ecc_errors, min(f.earliest_at) as earliest_at,
        max(s.machine_id) as machine_id, max(s.host) as host, max(s.host_number) as host_number,
        coalesce(
            max(case when s.series_id = f.series_id and s.valid_from <= f.earliest_at then s.run_id end),
            case when min(s.run_id) = max(s.run_id) then min(case when s.valid_from <= f.earliest_at then s.run_id end) end
        ) as run_id
    from (
        select *, start_of_day(seen_at) as day, coalesce(silent_since, seen_at) as earliest_at
        from gpu_faults
        where ecc_errors is not null or is_hardware_error(xid_code)
    ) f
    left join series_spans s on s.node = f.node and s.gpu_id = f.gpu_id and start_of_day(s.valid_from) = f.day
        and f.seen_at >= s.valid_from and f.seen_at < s.valid_until
    group by 1, 2, 3, 4, 5
),

-- A GPU's count of memory errors runs from when its driver loaded, so only a rise to a new value is an error.
-- The counts of the day before the month have no machine.
rises as (
    select *,
        case when coalesce(lag(machine_id) over in_order, machine_id) = machine_id then ecc_errors - lag(ecc_errors) over in_order end as rise
    from (
        select *, min(seen_at) over (partition by node, gpu_id, machine_id, ecc_errors) as first_at
        from placed
        where ecc_errors is not null
    )
    where seen_at = first_at
    window in_order as (partition by node, gpu_id order by seen_at, ecc_errors)
),

errors as (
    select machine_id, host, host_number, gpu_id, seen_at, earliest_at, run_id, 1 as xid_errors, 0 as memory_errors
    from placed
    where xid_code is not null
    union all
    select machine_id, host, host_number, gpu_id, seen_at, earliest_at, run_id, 0 as xid_errors, rise as memory_errors
    from rises
    where rise > 0
)

select machine_id, host, host_number, gpu_id, seen_at, min(earliest_at) as earliest_at, max(run_id) as run_id,
    sum(xid_errors) as xid_errors, sum(memory_errors) as memory_errors
from month
join errors on seen_at < month_end
where machine_id is not null
group by 1, 2, 3, 4, 5

-- One row is an attempt in the month, with the cost of its idle GPU time until its first busy slot, and the cost of all its GPU time
-- if it was cut short. Each hour is priced as the ledger has it for that run and machine.

with windows as (
    select run_id, started_at, false as is_startup, machine_id, gpus, held_from, held_until from attempt_spans where is_cut_short
    union all
    select a.run_id, a.started_at, true as is_startup, a.machine_id, a.gpus, a.held_from,
        least(a.held_until, coalesce(s.busy_at, a.started_at + hours(6))) as held_until
    from attempt_starts s
    join attempt_spans a on a.run_id = s.run_id and a.started_at = s.started_at
),

placed as (
    select w.*, i.resource_id, start_of_day(w.held_from) as day
    from (select distinct machine_id, resource_id from gpu_items) i
    join windows w on w.machine_id = i.machine_id
    where w.held_from < w.held_until
),

periods as (
    select run_id, resource_id, period_start, period_end, sum(gpu_hours) as gpu_hours, sum(cost) as cost,
        sum(case when state = 'idle' then gpu_hours end) as idle_gpu_hours, sum(case when state = 'idle' then cost end) as idle_cost
    from ledger
    where gpu_hours > 0 and run_id in (select run_id from placed)
    group by 1, 2, 3, 4
),

-- The part of each period's time that the window holds. It can be no more than all of it.
shares as (
    select w.run_id, w.started_at, w.is_startup, min(w.held_from) as held_from, p.cost, p.idle_cost,
        least(1, sum(w.gpus * (least(w.held_until, p.period_end) - greatest(w.held_from, p.period_start))) / hours(1)
            / case when w.is_startup then p.idle_gpu_hours else p.gpu_hours end) as share
    from placed w
    join periods p on p.run_id = w.run_id and p.resource_id = w.resource_id and start_of_day(p.period_start) = w.day
        and p.period_start < w.held_until and p.period_end > w.held_from
    group by w.run_id, w.started_at, w.is_startup, p.resource_id, p.period_start, p.period_end, p.gpu_hours, p.idle_gpu_hours, p.cost, p.idle_cost
)

select run_id, started_at, min(held_from) as held_from,
    sum(case when is_startup then (idle_cost::double * share)::decimal(28, 12) end) as startup_cost,
    sum(case when not is_startup then (cost::double * share)::decimal(28, 12) end) as cost
from shares
group by run_id, started_at

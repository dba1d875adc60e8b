-- One row is an attempt in the month, with the cost of its start-up and, if it was cut short, of its work: the time in which it was
-- not idle. Each hour is priced as the ledger has it for that run and machine.

with placed as (
    select h.*, i.resource_id
    from (select distinct machine_id, resource_id from gpu_items) i
    join attempt_hours h on h.machine_id = i.machine_id
),

periods as (
    select run_id, resource_id, period_start, period_end,
        sum(case when state = 'idle' then gpu_hours end) as idle_gpu_hours,
        sum(case when state = 'idle' then cost else 0 end)::double as idle_cost,
        sum(case when state <> 'idle' then gpu_hours end) as other_gpu_hours,
        sum(case when state <> 'idle' then cost else 0 end)::double as other_cost
    from ledger
    where gpu_hours > 0 and run_id in (select run_id from placed)
    group by 1, 2, 3, 4
),

-- An attempt can have no more than all of a period's cost.
priced as (
    select h.run_id, h.started_at, min(h.held_from) as held_from,
        sum(h.gpu_hours) as gpu_hours, sum(h.work_gpu_hours) as work_gpu_hours,
        max(p.idle_cost) * least(1, sum(h.startup_gpu_hours) / max(p.idle_gpu_hours)) as startup_cost,
        max(p.other_cost) * least(1, sum(h.work_gpu_hours) / max(p.other_gpu_hours)) as work_cost
    from placed h
    join periods p on p.run_id = h.run_id and p.resource_id = h.resource_id and start_of_day(p.period_start) = start_of_day(h.hour)
        and p.period_start < h.hour + hours(1) and p.period_end > h.hour
    group by h.run_id, h.started_at, p.resource_id, p.period_start, p.period_end
)

select run_id, started_at, min(held_from) as held_from, sum(startup_cost::decimal(28, 12)) as startup_cost,
    sum(case when gpu_hours is not null then work_cost::decimal(28, 12) end) as work_cost,
    sum(work_gpu_hours::decimal(28, 12))::double as work_gpu_hours,
    sum(gpu_hours::decimal(28, 12))::double as gpu_hours
from priced
group by run_id, started_at

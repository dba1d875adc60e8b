-- Lever 1. One row is a machine's hour that stopping it would have saved: all of its GPUs were measured idle throughout.
-- A machine that still does some work is stopped only after an idle hour, and only if that recurs from week to week,
-- up to the last. A node that a job holds cannot be stopped, however idle the job is.
-- The quiet hours of a service or a notebook are left to `schedule`.

with idle as (
    select s.subject, s.is_abandoned, h.machine, h.period_start, h.period_end
    from advice_subjects s
    join advice_machines m on m.subject = s.subject
    join advice_hours h on h.machine = m.machine
    where s.is_measured and h.is_idle
        and (s.is_abandoned or not m.serves and coalesce(m.workload, '') <> 'development' and not coalesce(m.takes_jobs and h.is_held, false))
),

stoppable as (
    select h.*
    from idle h
    left join (select distinct machine, period_end from idle) before on before.machine = h.machine and before.period_end = h.period_start
    where h.is_abandoned or before.machine is not null
),

recurring as (
    select subject
    from advice_window
    cross join stoppable
    where period_start >= recent_from
    group by subject
    having bool_or(is_abandoned) or count(distinct (period_start - recent_from) / days(7)) >= 2 and bool_or(period_start >= last_week_from)
)

select h.subject, h.machine, h.period_start
from recurring r
join stoppable h on h.subject = r.subject

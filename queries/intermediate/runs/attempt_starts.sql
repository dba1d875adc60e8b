-- One row is an attempt whose first six hours telemetry saw in the month, with its first measured slot and its first busy one.

select a.run_id, s.started_at, min(s.measured_at) as measured_at, min(s.busy_at) as busy_at
from (select distinct run_id, holder_id, started_at from attempt_spans) a
join start_slots s on s.holder_id = a.holder_id and s.started_at = a.started_at
group by 1, 2

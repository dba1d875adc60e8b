-- One row is a day of an attempt's first six hours, with its first measured slot and its first busy one.
-- A GPU of its hosts counts unless telemetry names another holder on it. If it names nobody, the attempt's last, partial slot
-- does not count, since the next job may be what is busy in it.

select a.holder_id, a.started_at, start_of_day(a.hour) as day, min(s.slot_start) as measured_at,
    min(case when s.busy_us > 0 then s.slot_start end) as busy_at
from start_hours a
join slot_holdings s on s.host_number = a.host_number and start_of_hour(s.slot_start) = a.hour
where s.slot_start >= a.started_at and s.slot_start < a.watched_until and coalesce(s.holder_id, a.holder_id) = a.holder_id
    and s.busy_us + s.idle_us > 0 and (s.holder_id is not null or s.slot_start + slots(1) <= a.watched_until)
group by 1, 2, 3

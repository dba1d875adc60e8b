-- One row is an hour of the month, on one of its hosts, among the first six of an attempt.

with watched as (
    select holder_id, started_at, machine_id, host, held_from, least(held_until, started_at + hours(6)) as watched_until
    from attempt_spans
    where held_from < started_at + hours(6)
)

select h.holder_id, h.started_at, h.watched_until, h.hour, n.host_number
from host_numbers n
join (select *, unnest(generate_series(start_of_hour(held_from), watched_until - 1, hours(1))) as hour from watched) h
    on h.machine_id = n.machine_id and h.host = n.host and start_of_day(h.hour) = n.day

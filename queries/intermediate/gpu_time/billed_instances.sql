-- One row is a machine that the bill has by itself, and not as part of a pool, with the days from its first line to its last.
-- One that is billed up to the bill's last hour is taken to be still running.

select l.machine_id, start_of_day(min(l.span_start)) as first_day,
    case when bool_or(l.span_end >= b.reached_at) then end_of_time() else start_of_day(max(l.span_end) - 1) end as last_day
from gpu_lines l
left join bills b on b.payer_id = l.payer_id
left anti join pool_nodes p on p.machine_id = l.machine_id
group by l.machine_id

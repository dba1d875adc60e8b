-- One row is a machine that the bill has lately had by itself, and not as part of a pool. It is taken to be still running.

select k.machine_id, 0::bigint as first_day, end_of_time() as last_day
from (select max(billed_until) as newest from billed_machines) n
join billed_machines k on k.billed_until > n.newest - days(2)
left anti join pool_nodes p on p.machine_id = k.machine_id
group by k.machine_id

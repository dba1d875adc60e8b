-- One row is a holder on a machine in an hour, from the samples or, once those have aged out, from their rollup.

-- A job's record can change its holder's key, but not its run.
with runs as (
    select run_name, min(holder_id) as holder_id from holders group by run_name
)

select * from sampled_claims

union all by name

select a.machine_id, a.hour, coalesce(h.holder_id, r.holder_id) as holder_id, held_us, busy_us, idle_us, unheld_busy_us, unheld_idle_us
from aged_rollup a
left join holders h on h.holder_key = a.holder_key
left join runs r on r.run_name = a.run_name
where a.machine_id is not null

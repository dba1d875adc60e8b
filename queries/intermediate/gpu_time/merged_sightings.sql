-- One row is an unbroken span in which telemetry shows a node name as one machine. Each GPU's series repeats its node's sighting, so
-- those that touch are merged.

select node, machine_id, min(first_at) as first_at, max(last_at) as last_at
from (
    select *, sum(is_new) over (partition by node, machine_id order by first_at, last_at) as stretch
    from (
        select *, coalesce(first_at > max(last_at) over (partition by node, machine_id order by first_at, last_at
            rows between unbounded preceding and 1 preceding), true)::int as is_new
        from (select distinct node, machine_id, first_at, last_at from node_sightings)
    )
)
group by node, machine_id, stretch

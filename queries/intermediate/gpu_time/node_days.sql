-- One row is a span, within a day, in which a node name means one billed machine. A name's spans never overlap.

with names as (
    select n.node, n.short_name
    from (select node from gpu_series union select node from job_nodes union select node from month_job_feeds union select node from pod_requests) used
    join node_names n on n.node = used.node
),

-- Each GPU's series repeats its node's sighting, so those that touch are merged.
sightings as (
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
),

known as (
    select spans.*, n.short_name
    from (
        -- A node map's row that has no end lasts until the name's next row.
        select node, machine_id, started_at as valid_from,
            coalesce(ended_at, lead(started_at) over (partition by node order by started_at, place), end_of_time()) as valid_until,
            2 as tier, place
        from node_spans
        union all
        select node, machine_id, first_at, last_at, 3, 0 from sightings
        union all
        -- Sightings can be as rare as one a night, so each also holds for a day around it, or halfway to the next.
        select node, machine_id,
            greatest(first_at - days(1), start_of_slot((lag(last_at) over in_order + first_at) / 2)),
            least(last_at + days(1), start_of_slot((last_at + lead(first_at) over in_order) / 2)),
            4, 0
        from sightings
        window in_order as (partition by node order by first_at, last_at, machine_id)
    ) spans
    join node_names n on n.node = spans.node
),

candidates as (
    select n.node, n.short_name, n.node as known_as, p.machine_id, p.valid_from,
        case when p.valid_until = month_end then end_of_time() else p.valid_until end as valid_until, 1 as tier, -p.place as place
    from names n
    cross join usage_window
    join pool_nodes p on n.node like p.pattern or n.short_name like p.pattern
    union all
    -- A bare name matches its long form. Two long forms that differ are two machines, unless both are private names.
    select n.node, n.short_name, k.node as known_as, k.machine_id, k.valid_from, k.valid_until, k.tier * 2 + (n.node <> k.node)::int, k.place
    from names n
    join known k on k.short_name = n.short_name
    where n.node = k.node or n.node = n.short_name or k.node = k.short_name or is_private_dns_name(n.node) and is_private_dns_name(k.node)
    union all
    select node, short_name, node as known_as, short_name as machine_id, 0 as valid_from, end_of_time(), 10, 0
    from names
    where is_instance_id(short_name)
),

edges as (
    select node, valid_from as edge from candidates
    union
    select node, valid_until from candidates
    union
    select node, unnest(generate_series(month_start, usage_end, days(1))) from (select distinct node from candidates) cross join usage_window
),

segments as (
    select node, edge as valid_from, lead(edge) over (partition by node order by edge) as valid_until
    from edges
    join usage_window on edge between month_start and usage_end
),

candidate_days as (
    select c.*, unnest(generate_series(start_of_day(greatest(valid_from, month_start)), least(valid_until, usage_end) - 1, days(1))) as day
    from candidates c
    join usage_window on valid_from < usage_end and valid_until > month_start and valid_from < valid_until
),

-- Within a tier the latest start wins.
tier_choices as (
    select
        s.node,
        s.valid_from,
        s.valid_until,
        c.short_name,
        c.tier,
        first_value(c.machine_id order by case when c.tier > 1 then c.valid_from end desc, c.place desc, c.machine_id) as machine_id,
        min(c.known_as) <> max(c.known_as) and min(c.machine_id) <> max(c.machine_id) as is_ambiguous
    from segments s
    join candidate_days c on c.node = s.node and c.day = start_of_day(s.valid_from) and c.valid_from <= s.valid_from and c.valid_until >= s.valid_until
    group by s.node, s.valid_from, s.valid_until, c.short_name, c.tier
),

choices as (
    select
        node,
        valid_from,
        valid_until,
        short_name,
        max(case when tier = 1 then machine_id end) as pool_id,
        first_value(machine_id order by tier = 1, tier) as machine_id,
        first_value(is_ambiguous order by tier = 1, tier) as is_ambiguous
    from tier_choices
    group by node, valid_from, valid_until, short_name
),

-- A pool takes the nodes that match its pattern, except one that is known to be a machine with bill lines of its own.
placed as (
    select c.node, c.valid_from, c.valid_until, c.short_name, coalesce(b.machine_id, c.pool_id, c.machine_id) as machine_id,
        c.pool_id is not null and b.machine_id is null as is_pool
    from choices c
    left join billed_instances b
        on b.machine_id = c.machine_id and not c.is_ambiguous and start_of_day(c.valid_from) between b.first_day and b.last_day
    where c.pool_id is not null or not c.is_ambiguous
)

select
    node,
    start_of_day(valid_from) as day,
    valid_from,
    valid_until,
    machine_id,
    -- A pool is one machine to the bill, but its nodes' GPUs are told apart.
    case when is_instance_id(machine_id) then machine_id else short_name end as host,
    is_pool
from placed

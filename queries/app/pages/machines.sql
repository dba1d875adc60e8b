-- One row is a machine with GPU time in the period, the most idle cost first. Its team is the one that pays when no job holds it,
-- else the one that paid most. Its owner is likewise its own, else the person with the most idle cost on it.

with users as (
    select resource_id, team, owner, run_id is null as owns_it, sum(cost) as cost, sum(idle_cost) as idle_cost
    from dated_resource_days
    where in_period
    group by 1, 2, 3, 4
),

owners as (
    select resource_id, first_value(team order by owns_it desc, team_cost desc, team) as team,
        first_value(owner order by owns_it desc, idle_cost desc nulls last, cost desc, owner) as owner
    from (select *, sum(cost) over (partition by resource_id, team) as team_cost from users)
    group by 1
),

machines as (
    select resource_id, max(instance_type) as type, sum(cost) as cost,
        sum(busy_gpu_hours) / nullif(sum(busy_gpu_hours + idle_gpu_hours), 0) as utilization, mean_utilization() as mean_utilization,
        case when sum(busy_gpu_hours + idle_gpu_hours) > 0 then sum(idle_gpu_hours) end as idle_gpu_hours,
        case when sum(busy_gpu_hours + idle_gpu_hours) > 0 then sum(idle_cost) end as idle_cost
    from dated_resource_days
    where in_period and resource_id is not null
    group by 1
),

names as (
    select machine_id, min(node) as node from node_map where started_at < $until and (ended_at is null or ended_at > $from) group by 1
)

-- A cluster gives one node name to one instance after another.
select
    case when n.node is null then m.resource_id when count(*) over (partition by n.node) = 1 then n.node else concat(n.node, chr(10), m.resource_id) end
        as node,
    m.type, o.team, o.owner, m.utilization, m.mean_utilization, m.idle_gpu_hours, m.idle_cost, m.cost, m.resource_id as machine,
    m.resource_id as _resource
from machines m
join owners o on o.resource_id = m.resource_id
left join names n on n.machine_id = m.resource_id
order by m.idle_cost desc nulls last, m.cost desc, m.resource_id

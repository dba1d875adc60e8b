-- One row is a billed machine, with the subject that advice names it by: its own id, or the pool of like machines that come
-- and go. One that stayed long and is gone has no subject, since nothing can be done about it.

with teams as (
    select
        machine_key, resource_id, instance_type, region, team,
        sum(cost) as cost,
        bool_or(run_id is null) as owns_it,
        min(run_id) as first_run,
        max(run_id) as last_run,
        min(workload) as first_workload,
        max(workload) as last_workload,
        bool_or(workload = 'inference') as serves,
        min(case when workload = 'inference' then coalesce(project, '') end) as first_project,
        max(case when workload = 'inference' then coalesce(project, '') end) as last_project,
        min(period_start) as first_at,
        max(period_end) as last_at
    from advice_ledger
    group by all
),

machines as (
    select
        machine_key, resource_id, instance_type, region, commitment_family(instance_type, region) as family,
        -- A cluster's node belongs to whoever pays for it when nobody holds it.
        first_value(team order by owns_it desc, cost desc, team) as team,
        case when min(first_workload) <> max(last_workload) then 'mixed' else min(first_workload) end as workload,
        coalesce(bool_or(serves), false) as serves,
        -- Runs come and go on it, unlike on a machine that is tagged with one run for its whole life.
        coalesce(min(first_run) <> max(last_run) or bool_or(owns_it), false) as takes_jobs,
        case when min(first_project) = max(last_project) then nullif(min(first_project), '') end as served_project,
        min(first_at) as first_at,
        max(last_at) as last_at
    from teams
    group by machine_key, resource_id, instance_type, region
)

select
    row_number() over ()::bigint as machine,
    m.* except (resource_last_at),
    case
        -- An instance whose type was changed counts as what it is now.
        when m.resource_id is null or m.last_at < m.resource_last_at then null
        when m.last_at - m.first_at < days(7) then concat('short-lived ', m.instance_type, ' of ', m.team, ' in ' || m.region)
        when m.last_at >= w.until - days(4) then m.resource_id
    end as subject
from advice_window w
cross join (select *, max(last_at) over (partition by resource_id) as resource_last_at from machines) m

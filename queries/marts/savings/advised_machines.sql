-- One row is a machine whose cost shows whether an item saved anything: one that it names, or one that took over.
-- That is a later machine with the same run, or the same team, project, owner and workload, which began as a named one ended.
-- For an item about several machines, it is any such later machine.

with days as (
    select d.resource_id, d.team, d.run_id, day_number(d.day) as day,
        case when coalesce(d.project, d.owner) is not null then concat_ws('|', d.team, d.project, d.owner, d.workload) end as purpose
    from (select min(baseline_day) as first_day from logged_items where resource_ids is not null) i
    join resource_days d on day_number(d.day) >= i.first_day
),

lives as (
    select resource_id, min(day) as first_day, max(day) as last_day from days group by resource_id
),

named as (
    select i.item, i.first_day as advised_day, i.today, strpos(i.resource_ids, ',') > 0 as has_several, m.resource_id
    from logged_items i
    join (select distinct team, resource_id from days) m
        on m.team = i.team and strpos(concat(',', i.resource_ids, ','), concat(',', m.resource_id, ',')) > 0
),

traits as (
    select resource_id, purpose as trait from days where purpose is not null
    union
    select resource_id, run_id from days where run_id is not null
),

endings as (
    select n.item, n.advised_day, n.has_several, t.trait, case when l.last_day < n.today - 1 then l.last_day end as ended_on
    from named n
    join lives l on l.resource_id = n.resource_id
    join traits t on t.resource_id = n.resource_id
    where n.has_several or l.last_day < n.today - 1
)

select item, resource_id from named
union
select e.item, t.resource_id
from endings e
join traits t on t.trait = e.trait
join lives l on l.resource_id = t.resource_id
where l.first_day >= e.advised_day and (e.has_several or l.first_day between e.ended_on - 7 and e.ended_on + 3)

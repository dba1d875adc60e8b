-- One row is a run, with its model, its version and its checkpoint interval, where those are known.

with facts as (
    select
        run_id,
        first_value(value order by place, value) filter (where fact = 'model') as model,
        first_value(value order by place, value) filter (where fact = 'version') as version,
        first_value(lower(value) order by place, value) filter (where fact = 'checkpoint') as checkpoint
    from run_facts
    group by run_id
)

select
    r.run_id,
    f.model,
    f.version,
    coalesce(
        case when regexp_like(f.checkpoint, '^[0-9]{1,9}(\.[0-9]+)? *(s|m|min|h)?$') then
            nullif(try_cast(regexp_replace(f.checkpoint, '[ a-z]+$', '') as double), 0)
                * case right(f.checkpoint, 1) when 's' then 1.0 / 60 when 'h' then 60 else 1 end
        end,
        by_name.minutes,
        by_project.minutes
    ) as checkpoint_minutes
from runs r
left join facts f on f.run_id = r.run_id
left join checkpoint_settings by_name on by_name.name = lower(r.name)
left join checkpoint_settings by_project on by_project.name = lower(r.project)

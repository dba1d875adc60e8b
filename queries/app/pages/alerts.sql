-- One row is an alert that is open, or one that has resolved. Open ones go by severity, and silenced ones come last.

with marked as (
    select *, coalesce(to_unixtime(silenced_until) > $now::bigint, false) as is_silenced from alerts where (resolved_at is null) = ($open = 'true')
)

select severity, title as alert, team, cost as at_stake, raised_at as raised_on_day, command as what_to_do,
    case
        when is_silenced then concat('Until ', to_char(silenced_until, '%Y-%m-%d'), ', by ' || silenced_by, ': ', silence_reason)
        else 'Open or silence'
    end as silence,
    id::text as _id
from marked
order by is_silenced and $open = 'true', case when $open = 'true' then strpos('critical warning info', severity) end,
    case when $open = 'true' then cost end desc nulls last, raised_at desc, id desc

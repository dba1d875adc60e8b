-- Those results, for people, with a total for each quarter that has several rows.

select quarter, team, items, acted_on as "acted on", promised, realized
from (
    select quarter, coalesce(team, '(no team)') as team, items, acted_on, promised, realized, false as is_total from chosen
    union all
    select quarter, 'total', sum(items), sum(acted_on), sum(promised), sum(realized), true from chosen group by quarter having count(*) > 1
)
order by quarter, is_total, realized desc nulls last, team

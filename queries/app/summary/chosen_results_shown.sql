-- Those results, for people.

select quarter, coalesce(team, 'the company') as team, items, acted_on as "acted on", promised, realized
from chosen

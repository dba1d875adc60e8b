-- One row is an item of advice that was acted on, over all quarters.

select to_char(changed_at, '%Y-%m-%d') as since, team, title as advice, monthly_saving as "promised a month", sum(realized) as "saved so far"
from realized_savings
where changed_at is not null
    and ($team = '' or team = $team or team in (select team from team_tree where ancestor = $team)) and ($lever = '' or lever = $lever)
group by id, changed_at, team, title, monthly_saving
order by 5 desc, 1
